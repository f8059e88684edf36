import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** Returns the licence text of every npm package that contributes code to the bundles of `sourceMaps`. */
export function formatThirdPartyNotices(sourceMaps: readonly string[]): string {
  const sources = sourceMaps.flatMap((map) => {
    const { sources }: { sources: string[] } = JSON.parse(Deno.readTextFileSync(map));
    return sources.map((source) => source.startsWith("file:") ? fileURLToPath(source) : resolve(dirname(map), source));
  });
  // Deno's cache keeps a package in npm/<registry>/<name>/<version>.
  const directories = new Set(
    sources.flatMap((path) => path.match(/^.*[\\/]npm[\\/].+?[\\/]\d+\.\d+\.\d+[^\\/]*/) ?? []),
  );
  const notices = [...directories].filter((directory) => existsSync(join(directory, "package.json"))).sort().map(
    formatLicenseNotice,
  );
  if (notices.length === 0) throw new Error("The source maps name no npm package.");
  return ["mcpmessage includes code from the following packages.", ...notices].join(`\n\n${"-".repeat(80)}\n\n`) + "\n";
}

function formatLicenseNotice(directory: string): string {
  const { name, version, license } = JSON.parse(Deno.readTextFileSync(join(directory, "package.json")));
  const files = [...Deno.readDirSync(directory)].filter((file) =>
    file.isFile && /^(licen[cs]e|notice)/i.test(file.name)
  );
  const texts = files.map((file) => Deno.readTextFileSync(join(directory, file.name)).trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}
