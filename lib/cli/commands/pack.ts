import { convertContentToPayload } from "../../data/files/content.ts";
import { parseTextPayload, readStreamText } from "../../data/files/decode.ts";
import { readFileContent } from "../../data/files/file.ts";
import { packJson } from "../../data/pack/pack.ts";
import { type CliCommand, getInputFileArgument } from "../command.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage pack [FILE] [--no-compression]

Writes JSON, JSON Lines or a CSV file in fewer tokens, as a model is shown it. Without FILE, or with "-", it
reads JSON or JSON Lines from stdin.
Prints compact JSON where packing gains nothing. "mcpmessage unpack" restores the value exactly.

  --no-compression   Print compact JSON

Example:
  mcpmessage pack report.json > report.packed`,
  options: { "no-compression": { type: "boolean" } },
  async run(invocation) {
    const file = getInputFileArgument(invocation);
    const content = file
      ? await readFileContent(file)
      : parseTextPayload(await readStreamText(Deno.stdin.readable), "json");
    if (content.kind === "table" && content.note) console.error("%s", escapeControlCharacters(content.note));
    const payload = convertContentToPayload(content);
    // Parsing the text as JSON either reports the position of the syntax error or accepts a single scalar.
    const { text } = payload.kind === "json" ? payload : parseTextPayload(payload.text, "json");
    // Control characters occur only inside quoted strings, where escaping them preserves the value.
    printLine(escapeControlCharacters(invocation.switches.has("no-compression") ? text : packJson(text)));
  },
};
