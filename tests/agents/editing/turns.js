// The stub client's part in an editing run. A script with `turns` gives one script for each turn of the author, and
// `reviews` one for each turn of the reviewer. The last one repeats. Besides the stub's own steps, a turn can have:
//   write    the new text of files, by path; null deletes one        append   a text to add to files, by path
//   insert   an anchor text and the text to put after it, by path
//   saysDirectory  answers with its working directory
// The stub resolves a conflict by keeping both sides.
import { pathExists } from "../../../lib/util/files.ts";

/** Returns the script for this turn, after making its edits. `stateFile` is private to the conversation. */
export function playEditingTurn(script, prompt, stateFile) {
  const isNewRequest = script.turns !== undefined;
  if (!isNewRequest && !(pathExists(stateFile) && !/^#\d+ from /m.test(prompt))) return script;
  const state = isNewRequest ? { script, index: 0 } : JSON.parse(Deno.readTextFileSync(stateFile));
  const hasConflicts = resolveConflicts(prompt);
  if (hasConflicts && !isNewRequest) return { say: "resolved" };
  Deno.writeTextFileSync(stateFile, JSON.stringify({ ...state, index: state.index + 1 }));
  const turns = prompt.includes("The last line of your answer must be")
    ? state.script.reviews ?? [{ say: "VERDICT: APPROVE" }]
    : state.script.turns;
  const turn = turns[Math.min(state.index, turns.length - 1)];
  for (const [path, text] of Object.entries(turn.write ?? {})) {
    Deno.mkdirSync(path.replace(/[^/]*$/, "") || ".", { recursive: true });
    if (text === null) Deno.removeSync(path);
    else Deno.writeTextFileSync(path, text);
  }
  for (const [path, [anchor, text]] of Object.entries(turn.insert ?? {})) {
    Deno.writeTextFileSync(path, Deno.readTextFileSync(path).replace(anchor, anchor + text));
  }
  for (const [path, text] of Object.entries(turn.append ?? {})) Deno.writeTextFileSync(path, text, { append: true });
  return turn.saysDirectory ? { ...turn, say: `I work in ${Deno.cwd()}` } : turn;
}

function resolveConflicts(prompt) {
  const list = prompt.match(/your change conflicts with them.*\n```\n([^`]*)\n```$/)?.[1];
  for (const path of list?.split("\n").map((line) => JSON.parse(line)) ?? []) {
    Deno.writeTextFileSync(path, Deno.readTextFileSync(path).replace(/^\|{7}[^]*?^(?==)|^([<=>])\1{6}.*\n/gm, ""));
  }
  return list !== undefined;
}
