/** Replaces one chat by another in a message's record. */
import { omitIfEmpty } from "../../util/arrays.ts";
import type { ChatId } from "./ids.ts";
import type { Envelope } from "./message.ts";
import { isSameName } from "./names.ts";
import { isAssignee, isPendingState, type RequestRecord } from "./request_state.ts";

/** Returns `message` with `target` in place of `source`. If both are recipients, their entries are merged. */
export function reassignMessage<T extends Envelope>(message: T, source: ChatId, target: ChatId): T {
  const replaceId = (id: ChatId): ChatId => isSameName(id, source) ? target : id;
  const { from, to, request, personsAnswer } = message;
  const [sourceIndex, targetIndex] = [to.indexOf(source), to.indexOf(target)];
  const hasBoth = sourceIndex >= 0 && targetIndex >= 0;
  return {
    ...message,
    from: replaceId(from),
    to: hasBoth ? to.toSpliced(sourceIndex, 1) : to.map(replaceId),
    request: request && hasBoth ? mergeRecipients(request, sourceIndex, targetIndex) : request,
    personsAnswer: personsAnswer && { ...personsAnswer, asker: replaceId(personsAnswer.asker) },
  };
}

/** Removes the recipient at `sourceIndex`. Its assignment passes to `targetIndex` if it is the more significant one. */
function mergeRecipients(request: RequestRecord, sourceIndex: number, targetIndex: number): RequestRecord {
  const { states, pool, claimer } = request;
  const getRank = (index: number): number =>
    index === claimer
      ? 4
      : !isAssignee(request, index)
      ? 0
      : !isPendingState(states[index])
      ? 1
      : states[index] === "open"
      ? 2
      : 3;
  const keptIndex = getRank(sourceIndex) > getRank(targetIndex) ? sourceIndex : targetIndex;
  const droppedIndex = sourceIndex + targetIndex - keptIndex;
  function mapIndex(index: number): number {
    const mergedIndex = index === sourceIndex ? targetIndex : index;
    return mergedIndex > sourceIndex ? mergedIndex - 1 : mergedIndex;
  }
  const mapIndexes = (indexes: readonly number[] = []): number[] | undefined =>
    omitIfEmpty(indexes.filter((index) => index !== droppedIndex).map(mapIndex));
  return {
    ...request,
    reassigned: mapIndexes(request.reassigned),
    stopped: mapIndexes(request.stopped),
    states: states.with(targetIndex, states[keptIndex]).toSpliced(sourceIndex, 1),
    pool: pool?.filter((index) => index !== droppedIndex).map(mapIndex),
    claimer: claimer === undefined ? undefined : mapIndex(claimer),
  };
}
