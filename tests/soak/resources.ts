import assert from "node:assert/strict";

/** A process's resident megabytes and open files, on Linux. */
export function measureResources(pid) {
  const [, kibibytes] = Deno.readTextFileSync(`/proc/${pid}/status`).match(/VmRSS:\s*(\d+)/);
  return { megabytes: Math.round(kibibytes / 1024), files: [...Deno.readDirSync(`/proc/${pid}/fd`)].length };
}

/** The medians of a run's second and last quarter. The first is left out: caches and the heap are still filling. */
export function computeTrend(samples) {
  const computeQuarterMedian = (quarter, field) => {
    const part = samples.slice(Math.floor(samples.length * quarter / 4), Math.ceil(samples.length * (quarter + 1) / 4));
    return part.map((sample) => sample[field]).sort((a, b) => a - b)[part.length >> 1];
  };
  return Object.fromEntries(
    ["megabytes", "files"].map((field) => [field, [computeQuarterMedian(1, field), computeQuarterMedian(3, field)]]),
  );
}

export function assertNoFileLeak(name, { files: [early, late] }) {
  assert.ok(late <= early + 16, `${name} went from ${early} to ${late} open files`);
}

export function assertNoMemoryLeak(name, { megabytes: [early, late] }) {
  assert.ok(late <= early * 1.2, `${name} went from ${early} to ${late} MB`);
}
