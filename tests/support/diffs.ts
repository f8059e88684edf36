/** Returns a git diff that adds `lineCount` lines to a new file at `path`. Line N is `PATH line N`. */
export function createAdditionDiff(path, lineCount) {
  const lines = Array.from({ length: lineCount }, (_, index) => `+${path} line ${index + 1}\n`).join("");
  return `diff --git a/${path} b/${path}\nnew file mode 100644\n--- /dev/null\n+++ b/${path}\n` +
    `@@ -0,0 +1,${lineCount} @@\n${lines}`;
}

/** Returns a git diff that adds `fileCount` files, `src/file1.ts` and so on, of `lineCount` lines each. */
export function createMultiFileDiff(fileCount, lineCount) {
  return Array.from({ length: fileCount }, (_, index) => createAdditionDiff(`src/file${index + 1}.ts`, lineCount))
    .join("");
}

/** A diff with a note, and with each kind of change. */
export const MIXED_DIFF = `The diff leaves out binary files: "demo.mp4".

diff --git a/src/total.ts b/src/total.ts
index 1111111..2222222 100644
--- a/src/total.ts
+++ b/src/total.ts
@@ -12,4 +12,5 @@ export function total(lines) {
   const currency = lines[0].currency;
-  return sum(lines.map((line) => round(line.price * line.count)));
+  // Round once: <b>the sum</b>, not each line.
+  return round(sum(lines.map((line) => line.price * line.count)));
 }
 
diff --git a/docs/old.md b/docs/new.md
similarity index 80%
rename from docs/old.md
rename to docs/new.md
--- a/docs/old.md
+++ b/docs/new.md
@@ -1 +1 @@
-שלום עולם
+שלום לכולם
\\ No newline at end of file
diff --git a/deploy.sh b/deploy.sh
old mode 100644
new mode 100755
diff --git a/logo.png b/logo.png
index 3333333..4444444 100644
Binary files a/logo.png and b/logo.png differ
diff --git a/legacy.js b/legacy.js
deleted file mode 100644
--- a/legacy.js
+++ /dev/null
@@ -1 +0,0 @@
-if (isAdmin) { /*\u202e } */
`;
