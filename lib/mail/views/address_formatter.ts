import type { StoreReader } from "../../kv/types.ts";
import { formatUserAddress, getUserId } from "../model/access.ts";
import type { AddressResolver } from "../model/address_resolver.ts";
import type { CallContext } from "../model/call_context.ts";
import type { Group } from "../model/groups.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import type { Envelope } from "../model/message.ts";
import { isSameName, isSameProject } from "../model/names.ts";
import { HUMAN, isUserId } from "../model/users.ts";
import { findChat, getChatProject } from "../storage/chat_names.ts";
import { getChat } from "../storage/chats.ts";
import { listAllMembers } from "../storage/groups.ts";
import { getMessage } from "../storage/messages.ts";
import { getCallerProject, requireNamedProject } from "../storage/projects.ts";
import { getSession } from "../storage/sessions.ts";

/**
 * Formats chat ids and groups as the addresses that one viewer would send to. Caches, so use one instance per result.
 */
export class AddressFormatter implements AddressResolver {
  readonly #reader: StoreReader;
  /** Absent for a user who has no session and no workspace. */
  readonly #context: CallContext | undefined;
  readonly #actorId: ChatId | undefined;
  readonly #addresses = new Map<ChatId, Promise<string>>();
  readonly #projects = new Map<ChatId, Promise<string | undefined>>();
  #project: Promise<string | undefined> | undefined;

  /** `actorId` is `undefined` for a caller that has no name. */
  constructor(reader: StoreReader, context: CallContext | undefined, actorId: ChatId | undefined) {
    this.#reader = reader;
    this.#context = context;
    this.#actorId = actorId;
  }

  /** True for a user and for a CLI command without a name. Their addresses always include the project. */
  get seesAllProjects(): boolean {
    return isUserId(this.#actorId) || (this.#actorId === undefined && this.#context?.session.kind === "command");
  }

  /** The user id that `human` resolves to for the viewer. */
  get userId(): ChatId {
    return this.#context ? getUserId(this.#context) : this.#actorId ?? HUMAN;
  }

  isViewer(id: ChatId): boolean {
    return id === this.#actorId;
  }

  /** Returns the project in which the viewer's unqualified names are resolved. */
  getViewerProject(): Promise<string | undefined> {
    return this.#project ??= this.#findProject();
  }

  /** Returns the project that a user or CLI command has restricted the output to, if any. */
  async getProjectFilter(): Promise<string | undefined> {
    return this.seesAllProjects && this.#context?.workspace.project !== undefined
      ? await this.getViewerProject()
      : undefined;
  }

  /** Returns the viewer's own name in the form to pass as `chat`. */
  async formatOwnName(actorId: ChatId): Promise<string> {
    if (isUserId(actorId)) return HUMAN;
    const [session, project] = await Promise.all([
      this.#context && getSession(this.#reader, this.#context.session.id),
      this.getViewerProject(),
    ]);
    const hasDuplicateName = session?.names.some((other) =>
      other !== actorId && isSameName(getChatName(other), getChatName(actorId))
    );
    return hasDuplicateName ? `${project ?? ""}/${getChatName(actorId)}` : getChatName(actorId);
  }

  formatAddress(id: ChatId): Promise<string> {
    return memoize(this.#addresses, id, () => this.#buildAddress(id));
  }

  formatAddresses(ids: readonly ChatId[]): Promise<string[]> {
    return Promise.all(ids.map((id) => this.formatAddress(id)));
  }

  async formatGroupAddress({ project, name }: Group): Promise<string> {
    const isShadowed = async (viewerProject: string): Promise<boolean> =>
      (await listAllMembers(this.#reader, { project: viewerProject, name }, 1)).length > 0;
    return `${await this.#getProjectPrefix(project, isShadowed)}#${name}`;
  }

  getChatProject(id: ChatId): Promise<string | undefined> {
    return memoize(this.#projects, id, () => getChatProject(this.#reader, id));
  }

  /**
   * Keeps the `messages` sent or received by a chat of `project`. "" selects chats without a project; `undefined` keeps
   * all.
   */
  async filterByProject<T extends Envelope>(messages: T[], project: string | undefined): Promise<T[]> {
    if (project === undefined) return messages;
    const matches = await Promise.all(messages.map((message) => this.isInProject(message, project)));
    return messages.filter((_, index) => matches[index]);
  }

  /** Mail between a user and chats without a project belongs to the project in which its thread was started. */
  async isInProject(
    { id, from, to, groups = [] }: Pick<Envelope, "id" | "from" | "to" | "groups">,
    project: string,
  ): Promise<boolean> {
    const chatIds = [from, ...to].filter((chatId) => !isUserId(chatId));
    const chatProjects = await Promise.all(chatIds.map((chatId) => this.getChatProject(chatId)));
    const projects = [...chatProjects, ...groups.map((group) => group.project)];
    if (projects.some((other) => isSameProject(other, project))) return true;
    if (!project || projects.some(Boolean) || ![from, ...to].some(isUserId)) return false;
    const thread = (await getMessage(this.#reader, id))?.thread;
    const root = thread === undefined ? undefined : await getMessage(this.#reader, thread);
    return isSameProject(root?.dispatch?.workspace.project, project);
  }

  async #findProject(): Promise<string | undefined> {
    if (this.#actorId && !isUserId(this.#actorId)) return (await getChat(this.#reader, this.#actorId))?.project;
    return this.seesAllProjects && await requireNamedProject(this.#reader, this.#context?.workspace ?? {}) ||
      await getCallerProject(this.#reader, this.#context?.workspace ?? {});
  }

  async #buildAddress(id: ChatId): Promise<string> {
    const name = getChatName(id);
    if (isUserId(id)) return formatUserAddress(this.userId, id);
    if (id === this.#actorId) return name;
    const isShadowed = async (viewerProject: string): Promise<boolean> =>
      !!await findChat(this.#reader, { project: viewerProject, name });
    return await this.#getProjectPrefix(await this.getChatProject(id), isShadowed) + name;
  }

  /** Returns an address's project prefix. A name without a project gets "/" only if the viewer's project shadows it. */
  async #getProjectPrefix(
    project: string | undefined,
    isShadowed: (viewerProject: string) => Promise<boolean>,
  ): Promise<string> {
    const viewerProject = await this.getViewerProject();
    if (project) return isSameProject(project, viewerProject) && !this.seesAllProjects ? "" : `${project}/`;
    return viewerProject && await isShadowed(viewerProject) ? "/" : "";
  }
}

/** Returns the formatter for a user who is in no project, as in a notification. */
export function createUserFormatter(reader: StoreReader, userId: ChatId = HUMAN): AddressFormatter {
  return new AddressFormatter(reader, undefined, userId);
}

function memoize<K, V>(values: Map<K, V>, key: K, createValue: () => V): V {
  if (!values.has(key)) values.set(key, createValue());
  return values.get(key) as V;
}
