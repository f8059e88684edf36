// Process statistics from /proc. A launcher may start the real program as its child, so children are included.
import { computeSum } from "./measure.ts";

/** Lists a process and its descendants. */
export function listProcessTree(pid) {
  const children = readThreadFiles(pid, "children").flatMap((list) => list.match(/\d+/g) ?? []);
  return [pid, ...children.map(Number).flatMap(listProcessTree)];
}

/**
 * Memory in MB (2^20 bytes). `rss` counts a shared page in each process, and `pss` divides it among all that share it.
 * Those include this benchmark for anything that runs on Deno, so `alone` is the PSS with no outsider to share with.
 */
export function measureMemory(pids) {
  const maps = pids.flatMap(listProcessTree).flatMap((pid) =>
    Deno.readTextFileSync(`/proc/${pid}/smaps`).split(/^(?=\w+-\w+ )/m)
  );
  const getFileBackedMegabytes = (map) => sumMegabytes([map], "Rss") - sumMegabytes([map], "Anonymous");
  const byFileAndOffset = Map.groupBy(maps, (map) => map.split(" ", 5).slice(2).join());
  const files = computeSum([...byFileAndOffset.values()].map((same) => Math.max(...same.map(getFileBackedMegabytes))));
  return {
    rss: sumMegabytes(maps, "Rss"),
    pss: sumMegabytes(maps, "Pss"),
    alone: sumMegabytes(maps, "Anonymous") + files,
  };
}

/** The highest RSS so far in MB, or 0 once the process has ended. */
export function readPeakRss(pid) {
  return sumMegabytes(
    listProcessTree(pid).map((member) => readUnlessExited(() => Deno.readTextFileSync(`/proc/${member}/status`), "")),
    "VmHWM",
  );
}

/** Starts to count CPU time. The returned function gives the milliseconds used since, by threads that still run. */
export function startCpuMeter(pids) {
  const before = readThreadTimes(pids);
  return () => computeSum([...readThreadTimes(pids)].map(([thread, ns]) => ns - (before.get(thread) ?? 0))) / 1e6;
}

/** The scheduler's nanoseconds, because the ticks of /proc/PID/stat are too coarse for an idle process. */
function readThreadTimes(pids) {
  const files = pids.flatMap(listProcessTree).flatMap((pid) => listThreadFiles(pid, "schedstat"));
  return new Map(files.flatMap((file) => readUnlessExited(() => [[file, parseInt(Deno.readTextFileSync(file))]], [])));
}

function readThreadFiles(pid, name) {
  return listThreadFiles(pid, name).map((file) => readUnlessExited(() => Deno.readTextFileSync(file), ""));
}

function listThreadFiles(pid, name) {
  const directory = `/proc/${pid}/task`;
  return readUnlessExited(() => [...Deno.readDirSync(directory)], []).map((thread) =>
    `${directory}/${thread.name}/${name}`
  );
}

function sumMegabytes(texts, field) {
  return computeSum(texts.map((text) => Number(text.match(new RegExp(`^${field}:\\s+(\\d+) kB`, "m"))?.[1] ?? 0))) /
    1024;
}

function readUnlessExited(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return fallback;
    throw error;
  }
}
