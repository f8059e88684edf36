import { isPendingState } from "../mail/model/request_state.ts";
import { hasRequestFailed, type RequestProgress } from "../mail/views/request_view.ts";
import { EXIT_CODES } from "./exit_codes.ts";

/** Returns the exit code for awaited `requests`: 0 only if all are done. */
export function getRequestsExitCode(requests: readonly RequestProgress[]): number {
  if (requests.some(hasRequestFailed)) return EXIT_CODES.unsuccessful;
  return requests.some(({ state }) => isPendingState(state)) ? EXIT_CODES.unfinished : 0;
}
