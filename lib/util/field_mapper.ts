/** Renames the fields of plain objects between their names in code and their names in stored data. */

export interface FieldMapper<T> {
  encode(value: T): object;
  decode(stored: object): T;
}

/** A field's stored name, alone or with the mapper for its value, which is an object or an array of objects. */
export type FieldNames<T> = {
  readonly [Field in keyof T]?: string | readonly [storedName: string, mapper: NestedMapper];
};

interface NestedMapper {
  encode(value: never): object;
  decode(stored: object): unknown;
}

interface FieldRule {
  readonly name: string;
  readonly convert?: (value: never) => unknown;
}

/** Fields that `names` omits keep their name. */
export function createFieldMapper<T>(names: FieldNames<T>): FieldMapper<T> {
  const [encodeRules, decodeRules] = [new Map<string, FieldRule>(), new Map<string, FieldRule>()];
  for (const [field, stored] of Object.entries(names) as [string, NonNullable<FieldNames<T>[keyof T]>][]) {
    const [storedName, mapper] = typeof stored === "string" ? [stored] : stored;
    encodeRules.set(field, { name: storedName, convert: mapper?.encode });
    decodeRules.set(storedName, { name: field, convert: mapper?.decode });
  }
  return {
    encode: (value) => renameFields(value as object, encodeRules),
    decode: (stored) => renameFields(stored, decodeRules) as T,
  };
}

function renameFields(source: object, rules: ReadonlyMap<string, FieldRule>): object {
  const target: Record<string, unknown> = {};
  for (const field in source) {
    const [value, rule] = [source[field as never] as never, rules.get(field)];
    if (value === undefined) continue;
    const convert = rule?.convert;
    target[rule?.name ?? field] = !convert
      ? value
      : Array.isArray(value)
      ? (value as never[]).map(convert)
      : convert(value);
  }
  return target;
}
