/** Returns a `ClientConfiguration` whose settings files are the values of `files`, by path. */
export function createConfiguration(env, files = {}) {
  const readSetting = (file, path) => path.reduce((value, key) => value?.[key], files[file]);
  return { home: "/home", settingsDirectory: "/home/settings", env, readSetting };
}

export function listKeptVariables(adapter, configuration) {
  const extraNames = adapter.listExtraVariables?.(configuration) ?? [];
  return Object.keys(configuration.env).filter((name) => adapter.variables.test(name) || extraNames.includes(name));
}
