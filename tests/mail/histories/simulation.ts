// An in-process mailbox with simulated processes, and the model that describes it.
import { awaitSupervisorWork } from "../../../lib/mail/commands/agents/await_supervisor_work.ts";
import { registerAgents } from "../../../lib/mail/commands/agents/register_agents.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { createCallContext, OWNER } from "../../../lib/mail/model/call_context.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { openLocalMailbox } from "../local_mailbox.ts";
import { AGENT, createModel, GROUP, LEAD, SCRIPT, USER } from "./liveness_model.ts";

const AGENT_POLICY = { edits: false, groups: [GROUP], tokens: [], maxParallel: 50, maxRuns: 50, maxDepth: 2 };

export class Simulation {
  /** The session ids of the simulated processes that have not been killed. */
  processIds = new Set();
  /** The call context of each open chat, by name. */
  contexts = new Map();
  supervisor;
  /** The problems of which a requester has been told, as `"<request id> <problem>"`. */
  reportedProblems = new Set();
  /** The time of the last step that could have queued a job. */
  changedAt = 0;
  local;
  model;

  get mailbox() {
    return this.local.mailbox;
  }

  /** Replaces the mailbox with an empty one that shares the model's clock. No process or agent carries over. */
  async openMailbox() {
    const previous = this.local;
    this.local = await openLocalMailbox();
    this.local.clock.ms = previous?.clock.ms ?? this.local.clock.ms;
    this.model = { ...createModel(this.local.clock), ...previous && pickStoredFields(this.model) };
    this.supervisor = undefined;
    this.contexts.clear();
    this.processIds.clear();
    this.mailbox.store.liveness = {
      registerProcess: (id) => this.processIds.add(id),
      unregisterProcess: (id) => this.processIds.delete(id),
      isAlive: (id) => this.processIds.has(id),
      listDeadProcesses: () => [],
    };
    await previous?.[Symbol.asyncDispose]();
  }

  async openChat(name) {
    if (this.contexts.has(name)) return;
    this.contexts.set(name, await this.#register(name, "process"));
    this.model.openChats.add(name);
  }

  /** Runs `action` with a call context of `name`. A chat is opened if necessary, and the script runs one command. */
  async actAs(name, action) {
    if (name === USER) return await action(this.local.human.context);
    if (name !== SCRIPT) {
      await this.openChat(name);
      return await action(this.contexts.get(name));
    }
    const context = await this.#register(name, "command");
    this.model.scriptCalledAt = this.model.clock.ms;
    const result = await action(context);
    await closeSession(this.mailbox, context.session.id);
    return result;
  }

  /** Registers the definitions that `model.hasAgent` stands for, as `agent add` and `agent remove` do. */
  async registerAgents(context = createCallContext(OWNER), hosts = false) {
    const agents = this.model.hasAgent ? [{ name: AGENT, ...AGENT_POLICY }] : [];
    await registerAgents(this.mailbox, context, { agents, source: "agents.json", hosts });
  }

  async startSupervisor() {
    this.supervisor ??= createCallContext(OWNER, { hasProcessLock: true });
    await this.registerAgents(this.supervisor, true);
  }

  pollSupervisorWork() {
    return awaitSupervisorWork(this.mailbox, createCall(this.supervisor));
  }

  async #register(name, kind) {
    const context = createCallContext(OWNER, { kind, hasProcessLock: true });
    await registerChat(this.mailbox, context, { name, groups: name === LEAD ? [] : [GROUP] });
    if (name !== LEAD) this.model.members.add(name);
    return context;
  }

  async [Symbol.asyncDispose]() {
    await this.local[Symbol.asyncDispose]();
  }
}

export function createCall(context) {
  return { context, id: crypto.randomUUID() };
}

/** Returns the parts of the model that an export contains. */
function pickStoredFields({ requests, members }) {
  return { requests, members };
}
