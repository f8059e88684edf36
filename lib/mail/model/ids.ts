/** The identifier of a chat in keys and records. Results contain an address instead, which depends on the viewer. */
export type ChatId = string & { readonly brand: unique symbol };

/** Formats an id from `name` and `project`. Use `resolveChatId` to get the id of a stored chat. */
export function createChatId(name: string, project?: string): ChatId {
  return (project === undefined ? name : `${project}/${name}`) as ChatId;
}

/** Returns the chat's name without the project prefix. */
export function getChatName(chat: ChatId): string {
  return chat.slice(chat.indexOf("/") + 1);
}
