import { readStreamText } from "../../data/files/decode.ts";
import { readTextFile, wrapFileErrors } from "../../data/files/file.ts";
import { unpackJson } from "../../data/pack/unpack.ts";
import { type CliCommand, getInputFileArgument } from "../command.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage unpack [FILE]

Restores what "mcpmessage pack" wrote, as compact JSON. Reads stdin if FILE is absent or "-".

Example:
  mcpmessage pack report.json | mcpmessage unpack`,
  options: {},
  async run(invocation) {
    const file = getInputFileArgument(invocation);
    printLine(
      escapeControlCharacters(unpackJson(
        file ? await wrapFileErrors(file, () => readTextFile(file)) : await readStreamText(Deno.stdin.readable),
      )),
    );
  },
};
