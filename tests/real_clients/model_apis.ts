// The model APIs, as far as the clients need them. Each says where a request keeps its conversation, and turns
// an answer into server-sent events. An answer has `text`, a call (`tool` and `args` or, for Codex, `script`), or
// both, with the text first. With `isTruncated` it stops at the output token limit.
const createId = (prefix) => `${prefix}_${crypto.randomUUID().replaceAll("-", "")}`;

const anthropic = {
  route: /\/v1\/messages$/,
  isTurn: (body) => body.tools?.length > 0,
  items: (body) => body.messages,
  isModels: (item) => item.role === "assistant",
  events({ tool, args, text, isTruncated }) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const blocks = [];
    if (text !== undefined) blocks.push([{ type: "text", text: "" }, { type: "text_delta", text }]);
    if (tool) {
      blocks.push([
        {
          type: "tool_use",
          id: createId("toolu"),
          name: tool.replace(/^mcpmessage_/, "mcp__mcpmessage__$&"),
          input: {},
        },
        { type: "input_json_delta", partial_json: JSON.stringify(args) },
      ]);
    }
    const message = { id: createId("msg"), type: "message", role: "assistant", model: "scripted", content: [], usage };
    const stop_reason = isTruncated ? "max_tokens" : tool ? "tool_use" : "end_turn";
    return [
      { type: "message_start", message },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: "content_block_start", index, content_block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" },
    ];
  },
};

const openai = {
  route: /\/v1\/responses$/,
  // The request for a thread's title is the one with a fixed format of output.
  isTurn: (body) => !body.text?.format,
  items: (body) => body.input,
  isModels: (item) => item.role === "assistant" || /_call$/.test(item.type),
  events({ tool, args, text, script, isTruncated }) {
    const id = createId("resp");
    const call = {
      call_id: createId("call"),
      namespace: "mcp__mcpmessage",
      name: tool,
      arguments: JSON.stringify(args),
    };
    const items = [];
    if (text !== undefined) {
      items.push({ type: "message", role: "assistant", id: createId("msg"), content: [{ type: "output_text", text }] });
    }
    if (script) items.push({ type: "custom_tool_call", call_id: call.call_id, name: "exec", input: script });
    else if (tool) items.push({ type: "function_call", ...call });
    const response = { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
    const truncation = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
    return [
      { type: "response.created", response: { id } },
      ...items.map((item) => ({ type: "response.output_item.done", item })),
      isTruncated
        ? { type: "response.incomplete", response: { ...response, ...truncation } }
        : { type: "response.completed", response },
    ];
  },
};

const google = {
  route: /:streamGenerateContent$/,
  isTurn: () => true,
  items: (body) => body.contents,
  isModels: (item) => item.role === "model",
  events({ tool, args, text, isTruncated }) {
    const parts = text === undefined ? [] : [{ text }];
    if (tool) parts.push({ functionCall: { name: tool.replace(/^mcpmessage_/, "mcp_mcpmessage_$&"), args } });
    const finishReason = isTruncated ? "MAX_TOKENS" : "STOP";
    const usageMetadata = { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 };
    return [{ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata }];
  },
};

const chatCompletions = {
  route: /\/v1\/chat\/completions$/,
  isTurn: anthropic.isTurn,
  items: anthropic.items,
  isModels: anthropic.isModels,
  events({ tool, args, text, isTruncated }, { tools = [] }) {
    // Each client of this API has its own prefix for a server's tools.
    const names = tools.map((offered) => offered.function.name);
    const name = tool?.startsWith("mcpmessage_") && names.find((name) => name.endsWith(tool)) || tool;
    const call = {
      index: 0,
      id: createId("call"),
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    };
    return [
      ...text === undefined ? [] : [{ choices: [{ index: 0, delta: { content: text } }] }],
      ...tool ? [{ choices: [{ index: 0, delta: { tool_calls: [call] } }] }] : [],
      { choices: [{ index: 0, delta: {}, finish_reason: isTruncated ? "length" : tool ? "tool_calls" : "stop" }] },
      { choices: [], usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 } },
    ];
  },
};

export const MODEL_APIS = [anthropic, openai, google, chatCompletions];
