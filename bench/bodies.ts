const WORDS = ("the build deploy test fails passes on after before staging server port open please check review " +
  "branch merge request schema migration cache token login error retry queue worker release and is for with").split(
    " ",
  );

/** Returns exactly `bytes` of plain words. The same seed gives the same text. */
export function generateBody(bytes, seed = 0) {
  let state = seed + 1;
  let text = "";
  while (text.length < bytes) {
    state = state * 48_271 % 2_147_483_647;
    text += `${WORDS[state % WORDS.length]} `;
  }
  return `${text.slice(0, bytes - 1)}.`;
}

export const SMALL_BODY = generateBody(200);
export const LARGE_BODY = generateBody(200_000);
/** This word occurs only in the oldest message of a filled mailbox, so that a search scans all messages. */
export const RARE_WORD = "quetzalcoatl";
