/** The principal, session, workspace and client of a call. The server sets these values. */
import type { Workspace } from "../../util/git_repository.ts";
import type { RunOrigin } from "./agent.ts";
import type { ChatId } from "./ids.ts";

/** The mailbox's owner: every local process, and any remote process with the owner's token. */
export interface OwnerPrincipal {
  readonly kind: "owner";
}

/** A chat token. It may act as `name` and `name.*`, and reads only their mail. */
export interface TokenPrincipal {
  readonly kind: "token";
  readonly name: string;
  readonly hash: string;
  /** Whether the address `human` resolves to the token's own user instead of the server's owner. */
  readonly hasOwnUser?: boolean;
  /** The OAuth grant through which the caller acts as the token. Absent if the caller has the token's own secret. */
  readonly grantId?: string;
}

export interface RunIdentity {
  readonly agent: ChatId;
  readonly thread: number;
  /** The origin of the mail that the run sends. */
  readonly origin: RunOrigin;
}

/** The model of an agent's run. All runs of an agent share its name, and no session holds that name. */
export interface AgentRunPrincipal extends RunIdentity {
  readonly kind: "agent_run";
}

/** The principal of replies that the mailbox generates on behalf of an agent. Exempt from a run's access rules. */
export interface SystemPrincipal extends RunIdentity {
  readonly kind: "system";
}

export type Principal = OwnerPrincipal | TokenPrincipal | AgentRunPrincipal | SystemPrincipal;
/** The principals that a credential can authenticate. */
export type AuthenticatedPrincipal = OwnerPrincipal | TokenPrincipal;

export interface CallSession {
  readonly id: string;
  /** An `http` session lasts until its record is deleted. Concurrent `command` sessions can share a chat name. */
  readonly kind: "process" | "http" | "command";
  /** Whether the process holds a lock file through which the store can probe it. */
  readonly hasProcessLock?: boolean;
  /**
   * Set if the session acts as the user, which requires no registration: from a terminal, the dashboard or a script.
   */
  readonly user?: "interactive" | "script";
}

export interface CallWorkspace extends Workspace {
  /** The explicitly specified project name. Defaults to the repository's project. */
  readonly project?: string;
}

/** The known properties of a session's AI client. */
export interface CallClient {
  /** The client's `clientInfo.name`. Known only in the process of a stdio server. */
  readonly name?: string;
  /** Identifies the client's process, whose hooks report its conversation. */
  readonly processId?: string;
  /** The conversation id, if it is available to the server without a hook. */
  readonly conversation?: string;
  /** Whether several conversations share the session, so that each call must specify its chat. */
  readonly isShared?: boolean;
  /** The id of the calling sub-agent, or `MAIN_AGENT_ID`. Absent if the client does not report the id. */
  readonly subagentId?: string;
  /** Set if waking is enabled. */
  readonly wakeBudget?: number;
  /** Whether the server can wake the client. */
  readonly canWake?: boolean;
}

export interface CallContext {
  readonly principal: Principal;
  readonly session: CallSession;
  readonly workspace: CallWorkspace;
  readonly client: CallClient;
}

export interface Call {
  readonly context: CallContext;
  /** Unique among the session's calls. */
  readonly id: string;
  /** Whether the caller retries the call with this `id` when the response is lost. */
  readonly repeatable?: boolean;
  /** Aborts when the call is cancelled or its connection is lost. */
  readonly signal?: AbortSignal;
}

export const OWNER: OwnerPrincipal = { kind: "owner" };
export const MAIN_AGENT_ID = "";

/** The session defaults to a new `process` session. */
export function createCallContext(
  principal: Principal,
  session: Partial<CallSession> = {},
  workspace: CallWorkspace = {},
  client: CallClient = {},
): CallContext {
  return {
    principal,
    session: { kind: "process", ...session, id: session.id ?? crypto.randomUUID() },
    workspace,
    client,
  };
}

export function withClient(context: CallContext, fields: CallClient): CallContext {
  return { ...context, client: { ...context.client, ...fields } };
}

/** Returns the principal if it is a chat token. */
export function findToken({ principal }: { readonly principal?: Principal }): TokenPrincipal | undefined {
  return principal?.kind === "token" ? principal : undefined;
}

/** Returns the run identity of an agent run principal or a system principal. */
export function findRunIdentity({ principal }: CallContext): RunIdentity | undefined {
  return principal.kind === "agent_run" || principal.kind === "system" ? principal : undefined;
}

export function isCommandSession({ session }: CallContext): boolean {
  return session.kind === "command";
}

/** Prefixes the client-reported `id`, so that a token's ids cannot collide with those of another principal. */
export function namespaceId(principal: Principal, id: string): string {
  return `${principal.kind === "token" ? principal.hash : ""}:${id}`;
}
