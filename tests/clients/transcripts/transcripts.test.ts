import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { claudeCodeAdapter } from "../../../lib/clients/adapters/claude_code/client_adapter.ts";
import { copilotAdapter } from "../../../lib/clients/adapters/copilot.ts";
import { recordTranscript } from "../../../lib/clients/hooks/transcript_records.ts";
import { formatWakePrompt } from "../../../lib/clients/hooks/wake_prompts.ts";
import {
  createConversationExcerpt,
  MAX_CONVERSATION_CHARS,
  MAX_MESSAGE_CHARS,
} from "../../../lib/clients/transcripts/conversation.ts";
import { readToolCallerConversation } from "../../../lib/clients/transcripts/own_conversation.ts";
import { MAX_TAIL_BYTES, readTranscriptFile } from "../../../lib/clients/transcripts/transcript_file.ts";
import { decodeFile } from "../../../lib/data/source.ts";
import { createTestContext } from "../../support/call_context.ts";
import { createSandbox } from "../../support/sandbox.ts";

const DIRECTORIES = { "claude-code": "projects", codex: "sessions", gemini: "tmp", copilot: "session-state" };
const createUserMessage = (text) => ({ role: "user", text });
const createAssistantMessage = (text) => ({ role: "assistant", text });
const createClaudeRecord = (type, content, fields) => ({ type, message: { content }, ...fields });
const createCodexEvent = (payload) => ({ type: "event_msg", payload });
const createCodexItem = (type, text) =>
  createCodexEvent({ type: "item_completed", item: { type, content: [{ text }] } });
const getText = ({ file }) => new TextDecoder().decode(decodeFile(file).bytes);

/** Writes `records` as JSON lines. A string is written unchanged. */
function writeTranscript({ home }, client, records, name = "transcript.jsonl") {
  const path = join(home, DIRECTORIES[client], name);
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, records.map((it) => typeof it === "string" ? it : JSON.stringify(it)).join("\n"));
  return { client, path, settingsDirectory: home };
}

/** Each transcript has the messages "first", "answer" and "second". Any other text must be omitted. */
const TRANSCRIPTS = {
  "claude-code": [
    createClaudeRecord("user", "first<system-reminder>SECRET</system-reminder>"),
    createClaudeRecord("assistant", [{ type: "thinking", thinking: "SECRET" }, { type: "text", text: "answer" }]),
    createClaudeRecord("user", [{ type: "tool_result", content: "SECRET" }, { type: "text", text: "SECRET" }]),
    createClaudeRecord("user", "<bash-stdout>SECRET</bash-stdout>SECRET</bash-stdout><bash-stderr></bash-stderr>"),
    ...["isSidechain", "isMeta", "isCompactSummary"].map((flag) =>
      createClaudeRecord("user", "SECRET", { [flag]: true })
    ),
    createClaudeRecord("assistant", "API Error", { isApiErrorMessage: true }),
    createClaudeRecord("user", "rewound", { parentUuid: "a" }),
    createClaudeRecord("assistant", "rewound"),
    {
      type: "attachment",
      parentUuid: "a",
      attachment: { type: "queued_command", commandMode: "prompt", prompt: "second" },
    },
  ],
  codex: [
    { type: "response_item", payload: { type: "message", role: "user", content: [{ text: "SECRET" }] } },
    createCodexItem("UserMessage", "first"),
    createCodexItem("CommandExecution", "SECRET"),
    createCodexItem("AgentMessage", "answer"),
    createCodexItem("UserMessage", "rewound"),
    createCodexEvent({ type: "thread_rolled_back", num_turns: 1 }),
    createCodexEvent({ type: "user_message", message: "second" }),
  ],
  gemini: [
    { id: "0", type: "user", content: [{ text: "<session_context>SECRET</session_context>" }] },
    { id: "1", type: "user", content: [{ text: "first SECRET" }], displayContent: [{ text: "first" }] },
    { id: "2", type: "gemini", content: "partial" },
    { id: "2", type: "gemini", content: "answer", toolCalls: [{ result: "SECRET" }] },
    { id: "3", type: "user", content: [{ functionResponse: {} }, { text: "SECRET" }] },
    { id: "4", type: "user", content: [{ text: "I ran the following shell command: SECRET" }] },
    { id: "5", type: "user", content: [{ text: "rewound" }] },
    { $rewindTo: "5" },
    { id: "6", type: "user", content: [{ text: "second" }, { text: "--- Content from referenced files ---SECRET" }] },
    { $patch: { removeIds: ["6"] } },
  ],
  copilot: [
    { type: "user.message", data: { content: "first", transformedContent: "SECRET" } },
    { type: "tool.execution_complete", data: { content: "SECRET" } },
    { type: "assistant.message", agentId: "a", data: { content: "SECRET" } },
    { type: "assistant.message", data: { content: "answer" } },
    { type: "user.message", data: { content: "second" } },
  ],
};

for (const [client, records] of Object.entries(TRANSCRIPTS)) {
  Deno.test(`the ${client} reader returns only user and assistant text, and skips damaged lines`, async () => {
    await using sandbox = createSandbox();
    const location = writeTranscript(sandbox, client, ["null", "{}", '{"type":"user"}', ...records, '{"type":"us']);
    const { messages } = await readTranscriptFile(location);
    assert.deepEqual(
      messages.map(({ role, text }) => `${role} ${text.trim()}`.trim()).filter((line) => line.includes(" ")),
      ["user first", "assistant answer", "user second"],
    );
  });
}

Deno.test("a path that is not a regular file in the client's transcript directory is refused", async () => {
  await using sandbox = createSandbox();
  const location = writeTranscript(sandbox, "codex", TRANSCRIPTS.codex);
  const [outside, link] = [join(sandbox.home, "auth.json"), join(dirname(location.path), "link.jsonl")];
  Deno.copyFileSync(location.path, outside);
  Deno.symlinkSync(outside, link);
  for (const path of [outside, link, dirname(location.path), `${location.path}.missing`]) {
    await assert.rejects(readTranscriptFile({ ...location, path }), { code: "no_transcript" });
  }
  await assert.rejects(readTranscriptFile({ ...location, client: "cursor" }), /format of the client "cursor"/);
});

Deno.test("only the tail of a large transcript is read", async () => {
  await using sandbox = createSandbox();
  const records = [
    createCodexItem("UserMessage", "old"),
    "x".repeat(MAX_TAIL_BYTES),
    createCodexItem("UserMessage", "new"),
  ];
  const { messages } = await readTranscriptFile(writeTranscript(sandbox, "codex", records));
  assert.deepEqual(messages, [createUserMessage("new")]);
});

Deno.test("an excerpt has the last exchanges, and a wake prompt starts no exchange", () => {
  const wakePrompt = formatWakePrompt({ name: "a", unread: 1, newest: 1 });
  const excerpt = createConversationExcerpt([
    ...["one", "two"].flatMap((text) => [createUserMessage(text), createAssistantMessage(`reply ${text}`)]),
    createUserMessage(wakePrompt),
    createAssistantMessage("```\n## User"),
  ], 1);
  assert.equal(
    getText(excerpt).split("tool results.\n\n")[1],
    "## User\n\n```\ntwo\n```\n\n## Assistant\n\n```\nreply two\n```\n\n## Assistant\n\n````\n```\n## User\n````\n",
  );
  assert.partialDeepStrictEqual(excerpt, { lastPrompt: "two", note: "conversation.md has the last 1 exchange." });
});

Deno.test("an excerpt over the size limit keeps the last prompt and the newest text, and says so", () => {
  const replies = Array.from({ length: 20 }, (_, index) => `${"x".repeat(MAX_MESSAGE_CHARS)} end ${index}`);
  const excerpt = createConversationExcerpt([createUserMessage("task"), ...replies.map(createAssistantMessage)], 5);
  assert.ok(getText(excerpt).length < MAX_CONVERSATION_CHARS + 1_000);
  assert.match(getText(excerpt), /\ntask\n[^]*characters omitted[^]* end 19\n/);
  assert.match(excerpt.note, /shortened to the size limit/);
});

Deno.test("a transcript without known records is an error, not an empty file", () => {
  assert.throws(() => createConversationExcerpt([createAssistantMessage(" ")], 3), { code: "no_transcript" });
});

Deno.test("a caller that may be a sub-agent, a run or another conversation gets no transcript", async () => {
  await using sandbox = createSandbox();
  const [env, stateDirectory] = [{ HOME: sandbox.home }, join(sandbox.home, ".mcpmessage")];
  const readConversation = (fields) => readToolCallerConversation({ context: createTestContext(fields) }, 1, env);
  const { path } = writeTranscript(sandbox, "claude-code", TRANSCRIPTS["claude-code"]);
  const event = { event: "prompt", conversation: "A" };
  recordTranscript(stateDirectory, claudeCodeAdapter, { transcript_path: path }, event, sandbox.home);
  const caller = { name: "claude-code", conversation: "A", subagentId: "" };
  assert.equal((await readConversation(caller)).lastPrompt, "second");
  const differences = [
    ...[{ subagentId: "a1" }, { subagentId: undefined }, { isShared: true }, { isHttp: true }],
    ...[{ conversation: "B" }, { principal: { kind: "agent_run" } }, { name: "opencode", isShared: true }],
  ];
  for (const fields of differences) {
    await assert.rejects(readConversation({ ...caller, ...fields }), { code: "no_transcript" });
  }

  writeTranscript(sandbox, "copilot", [...TRANSCRIPTS.copilot, { type: "subagent.started" }], "C/events.jsonl");
  recordTranscript(stateDirectory, copilotAdapter, { session_id: "C" }, { ...event, conversation: "C" }, sandbox.home);
  await assert.rejects(readConversation({ conversation: "C" }), /a sub-agent is running/);
});

Deno.test("opencode's reader returns the text parts of the calling session only", async () => {
  await using sandbox = createSandbox();
  Deno.mkdirSync(join(sandbox.home, "opencode"));
  using database = new DatabaseSync(join(sandbox.home, "opencode/opencode.db"));
  const caller = { context: createTestContext({ name: "opencode", isShared: true }), conversation: "ses_a" };
  const readConversation = () => readToolCallerConversation(caller, 5, { XDG_DATA_HOME: sandbox.home });
  await assert.rejects(readConversation(), /no user or assistant text in a known format/);
  database.exec("CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)");
  const rows = [
    ["ses_a", { role: "user", summary: { diffs: [] } }, { text: "first" }],
    ["ses_a", { role: "user" }, { text: "SECRET", synthetic: true }],
    ["ses_a", { role: "assistant" }, { text: "SECRET", type: "tool" }],
    ["ses_a", { role: "assistant", summary: true }, { text: "SECRET" }],
    ["ses_a", { role: "assistant" }, { text: "answer" }],
    ["ses_b", { role: "user" }, { text: "SECRET" }],
  ];
  for (const [id, [sessionId, message, part]] of rows.entries()) {
    database.prepare("INSERT INTO message VALUES (?, ?, ?, ?)").run(id, sessionId, id, JSON.stringify(message));
    database.prepare("INSERT INTO part VALUES (?, ?, ?)").run(id, id, JSON.stringify({ type: "text", ...part }));
  }
  assert.deepEqual(getText(await readConversation()).match(/^(first|answer)|SECRET/gm), ["first", "answer"]);

  database.exec("CREATE TABLE session_message (session_id, seq, type, data)");
  const content = [{ type: "reasoning", text: "SECRET" }, { type: "text", text: "reply" }];
  const messages = { user: { text: "prompt" }, synthetic: { text: "SECRET" }, assistant: { content } };
  for (const [index, [type, data]] of Object.entries(messages).entries()) {
    database.prepare("INSERT INTO session_message VALUES ('ses_a', ?, ?, ?)").run(index, type, JSON.stringify(data));
  }
  assert.deepEqual(getText(await readConversation()).match(/^(prompt|reply|first)|SECRET/gm), ["prompt", "reply"]);
});
