import { INLINE_ANSWER_LIMITS } from "../../../limits.ts";
import type { ContentInput } from "../../model/draft.ts";
import { truncateText } from "../../model/text.ts";
import { measureStoredBytes } from "../../storage/content.ts";

const ANSWER_FILE_NAME = "answer.md";

/** Returns the content of a run's reply. A long `answer` is attached in full, and the text keeps its start and end. */
export function createAnswerContent(answer: string, note?: string): ContentInput {
  const { maxChars, maxBytes, startChars, endChars } = INLINE_ANSWER_LIMITS;
  const appendNote = (text: string): string => note ? `${text}\n\n${note}` : text;
  if (answer.length <= maxChars && measureStoredBytes(answer) <= maxBytes) return { text: appendNote(answer) };
  const start = truncateText(answer, startChars);
  const end = answer.slice(-endChars).replace(/^[\udc00-\udfff]/, "");
  const omission = `[${answer.length - start.length - end.length} characters are left out here. ` +
    `The whole answer is attached as ${ANSWER_FILE_NAME}.]`;
  return {
    text: appendNote(`${start}\n\n${omission}\n\n${end}`),
    files: [{ name: ANSWER_FILE_NAME, bytes: new TextEncoder().encode(answer) }],
  };
}
