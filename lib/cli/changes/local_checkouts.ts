import type { LocalCheckouts } from "../../dashboard/change_controls.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { isStartedByClient } from "../interactive_user.ts";
import { requireStateDirectory } from "../mailbox_location.ts";

/**
 * Gives the dashboard access to the changes that this machine stores. `isOwnerOnly` is false if a login needs no
 * credential. Returns undefined without a home directory, where no change can be stored.
 */
export function createLocalCheckouts(env: Environment, isOwnerOnly: boolean): LocalCheckouts | undefined {
  if (!getHomeDirectory(env)) return undefined;
  const stateDirectory = requireStateDirectory(env);
  return {
    findRestriction(action): string | undefined {
      if (!isOwnerOnly) return "This server has no owner token, so its dashboard changes no files.";
      // The client can read the login link, and `mcpmessage apply` refuses it for the same reason.
      if (action === "apply" && isStartedByClient(env)) {
        return "An AI client started this dashboard, and only the user applies changes.";
      }
    },
    listChangeIds: async () => (await import("../../agents/worktree/change_store.ts")).listChangeIds(stateDirectory),
    async performAction(mailboxClient, id, action, expectedState) {
      const { performChangeAction } = await import("../../agents/editing/change_actions.ts");
      const context = { mailboxClient, stateDirectory, env };
      const { change, isChanged } = await performChangeAction(context, id, action, expectedState);
      return { directory: change.checkoutRoot, isChanged };
    },
  };
}
