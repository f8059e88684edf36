// npm runs this before it builds the package from a git URL.
import process from "node:process";

const { _PACOTE_NO_PREPARE_: isClone, npm_config_global: global, npm_config_install_links: copies } = process.env;

// For a global install npm links to its temporary clone, deletes the clone and reports success, unless told to copy.
if (isClone && global === "true" && copies !== "true") {
  console.error("mcpmessage: npm would leave a broken link. Run the same command with --install-links.");
  process.exit(1);
}
