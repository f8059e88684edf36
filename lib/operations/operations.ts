import { agentOperations } from "./agents.ts";
import { browseOperations } from "./browse.ts";
import { changeOperations } from "./changes.ts";
import { chatOperations } from "./chats.ts";
import { connectionOperations } from "./connection.ts";
import { handoffOperations } from "./handoff.ts";
import { historyOperations } from "./history.ts";
import { inboxOperations } from "./inbox.ts";
import { notificationOperations } from "./notifications.ts";
import { overviewOperations } from "./overview.ts";
import { readOperations } from "./read.ts";
import { runOperations } from "./runs.ts";
import { sendOperations } from "./send.ts";
import { tokenOperations } from "./tokens.ts";
import { wakeOperations } from "./wake.ts";

/** The registry of all operations. MCP tools, commands, hooks, the dashboard and `--remote` call these. */
export const operations = {
  ...agentOperations,
  ...browseOperations,
  ...changeOperations,
  ...chatOperations,
  ...connectionOperations,
  ...handoffOperations,
  ...historyOperations,
  ...inboxOperations,
  ...readOperations,
  ...notificationOperations,
  ...overviewOperations,
  ...runOperations,
  ...sendOperations,
  ...tokenOperations,
  ...wakeOperations,
} as const;
