import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";

/** Returns a `CallContext` from flat options. Those that name no other part are fields of its client. */
export function createTestContext(options = {}) {
  const { principal = OWNER, sessionId, isCommand, isHttp, user, cwd, repository, project, ...client } = options;
  const session = { id: sessionId, kind: isCommand ? "command" : isHttp ? "http" : "process", user };
  return createCallContext(principal, session, { cwd, repository, project }, client);
}
