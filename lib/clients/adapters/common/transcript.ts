/** Reads the usage records of a client's transcript, whose format is not a stable interface. */
import { readSmallFile } from "../../../data/files/credential_files.ts";

const MAX_TRANSCRIPT_BYTES = 256 * 2 ** 20;

/** Returns the JSON lines of `path` that contain `keyword`. Skips a line that a terminated client left incomplete. */
export function readTranscriptRecords<TranscriptRecord>(path: string, keyword: string): TranscriptRecord[] {
  return readSmallFile(path, MAX_TRANSCRIPT_BYTES).split("\n").filter((line) => line.includes(keyword)).flatMap(
    (line) => {
      try {
        return [JSON.parse(line)];
      } catch {
        return [];
      }
    },
  );
}
