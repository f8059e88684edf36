// Sampling and summary statistics.

/** The nearest-rank percentile. */
export function computePercentile(samples, rank) {
  if (samples.length === 0) throw new Error("There are no samples.");
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * rank / 100) - 1];
}

export const computeMedian = (samples) => computePercentile(samples, 50);
export const computeSum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Returns the duration of an action in milliseconds. */
export async function measureDuration(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** Runs an action `count` times sequentially and returns the results. */
export async function repeatAction(count, action) {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await action(index));
  return results;
}

/** The median milliseconds of `count` runs. */
export async function measureMedianDuration(count, action) {
  return computeMedian(await repeatAction(count, (index) => measureDuration(() => action(index))));
}

/**
 * Measures every subject once as a warm-up, then `rounds` times interleaved, so that noise affects all equally.
 * `measure(subject, warmingUp)` returns an object of numbers. The result has each subject's medians, in their order.
 */
export async function measureInterleaved(subjects, rounds, measure) {
  for (const subject of subjects) await measure(subject, true);
  const taken = subjects.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < subjects.length; turn++) {
      const index = (round + turn) % subjects.length;
      taken[index].push(await measure(subjects[index], false));
    }
  }
  return taken.map((results) =>
    Object.fromEntries(Object.keys(results[0]).map((key) => [key, computeMedian(results.map((result) => result[key]))]))
  );
}

/** Runs all actions concurrently for `ms`, restarting each as soon as it ends. */
export async function measureThroughput(actions, ms) {
  const latencies = [];
  const start = performance.now();
  await Promise.all(actions.map(async (action) => {
    while (performance.now() - start < ms) latencies.push(await measureDuration(action));
  }));
  const count = latencies.length;
  return { count, rate: count / (performance.now() - start) * 1000, p99: computePercentile(latencies, 99) };
}

/** The milliseconds from the start of a send until `arrival` resolves, which may be before the send returns. */
export async function measureDeliveryLatency(send, arrival) {
  const start = performance.now();
  const [end] = await Promise.all([arrival.then(() => performance.now()), send()]);
  return end - start;
}

/** Runs a script `count` times, and gives the median of each call that it passed through `timed(name, call)`. */
export async function measureMedians(count, script) {
  const samples = {};
  async function timed(name, call) {
    let result;
    const ms = await measureDuration(async () => result = await call());
    (samples[name] ??= []).push(ms);
    return result;
  }
  await repeatAction(count, () => script(timed));
  return Object.fromEntries(Object.entries(samples).map(([name, times]) => [name, computeMedian(times)]));
}
