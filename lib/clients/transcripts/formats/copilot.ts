import { getContentText, type TranscriptFormat } from "../transcript_format.ts";

interface CopilotRecord {
  readonly type?: string;
  /** `agentId` and `parentToolCallId` mark the events of a sub-agent. */
  readonly agentId?: string;
  readonly data?: { readonly content?: unknown; readonly parentToolCallId?: string };
}

export const copilotFormat: TranscriptFormat<CopilotRecord> = {
  directory: "session-state",
  parseMessages: (records) =>
    records.flatMap(({ type, agentId, data }) => {
      const role = type === "user.message" ? "user" : type === "assistant.message" ? "assistant" : undefined;
      return role && !agentId && !data?.parentToolCallId ? [{ role, text: getContentText(data?.content) }] : [];
    }),
  hasActiveSubagent(records) {
    // A sub-agent does not outlive its client process, and each resumption starts another process.
    const current = records.slice(records.findLastIndex(({ type }) => type === "session.resume") + 1);
    const countEvents = (...types: string[]): number => current.filter(({ type = "" }) => types.includes(type)).length;
    return countEvents("subagent.started") > countEvents("subagent.completed", "subagent.failed");
  },
};
