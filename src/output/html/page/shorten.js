// Long names, cut so that what tells them apart stays: in C++ and Rust that is at both ends.

const BRACKET = /operator(?:<=>|<<=?|>>=?|->\*?|[<>]=?)|->|[<>]/g;
/** In fewer letters, the start of a plain name says more than scraps of both its ends. */
const ROOM_FOR_ENDS = 16;
const ROOM_FOR_SCOPE = 6;

/** Replaces what lies within more than `kept` pairs of angle brackets with "…". */
function collapse(name, kept) {
  let [out, depth, from] = ["", 0, 0];
  for (const { 0: token, index } of name.matchAll(BRACKET)) {
    if (token === "<" && depth++ === kept) out += `${name.slice(from, index)}<…`;
    if (token === ">" && depth > 0 && --depth === kept) from = index;
  }
  return depth > kept ? name : out + name.slice(from);
}

/** Drops template arguments, the innermost first, until the name has at most `room` letters. */
export function withoutArguments(name, room) {
  let short = name;
  // Python's "<module>" and Java's "Shop.<init>" have none.
  if (!/::|\w</.test(name)) return name;
  for (let kept = 2; kept >= 0 && short.length > room; kept--) short = collapse(name, kept);
  return short;
}

function cutEnd(text, room) {
  return text.length <= room ? text : `${text.slice(0, room - 1)}…`;
}

/** The same, and then drops the middle. */
export function shorten(name, room) {
  const short = withoutArguments(name, room);
  if (short.length <= room) return short;
  const method = short.slice(short.lastIndexOf("::") + 2);
  if (short.includes("::") && room <= method.length + ROOM_FOR_SCOPE) return cutEnd(`…${method}`, room);
  if (!short.includes("::") && room < ROOM_FOR_ENDS) return cutEnd(short, room);
  const tail = short.includes("::") ? method.length + 2 : Math.ceil((room - 1) / 2);
  return `${short.slice(0, room - 1 - tail).replace(/…$/, "")}…${short.slice(-tail)}`;
}
