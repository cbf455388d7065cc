async function () {
  // This value as JSON can carry it. Left alone, an element or a set would come out as `{}`.
  const plain = (_, value) => {
    if (value instanceof Node) return value.outerHTML ?? value.textContent;
    if (value instanceof Error || ["bigint", "function"].includes(typeof value)) return String(value);
    return typeof value === "object" && value?.[Symbol.iterator] && !Array.isArray(value) ? [...value] : value;
  };
  return JSON.parse(JSON.stringify(await this, plain) ?? "null");
}
