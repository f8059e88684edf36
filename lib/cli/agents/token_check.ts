import { operations } from "../../operations/operations.ts";
import { toAppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { type AgentsLocation, connectAsSupervisor } from "./connection.ts";

export const CHAT_TOKEN_NOTE =
  'Your token is a chat token, and only the owner\'s token can offer agents to a server with "mcpmessage agent serve".';

/** Whether the mailbox is a server that denies this token owner access. False if the server cannot be asked. */
export async function hasChatToken(agentsLocation: AgentsLocation, env: Environment): Promise<boolean> {
  const { location } = agentsLocation;
  if (!("remote" in location) || !location.token) return false;
  const mailboxClient = await connectAsSupervisor(agentsLocation, env);
  return await mailboxClient.call(operations.listTokens, {})
    .then(() => false, (error) => toAppError(error).code === "forbidden");
}
