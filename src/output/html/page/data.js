// Unpacks the data that the page carries. src/output/html/document.h gives the layout.

function decodeBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function unpack(id) {
  // Not a Blob, whose bytes would travel to the browser's main process and back.
  const packed = new ReadableStream({
    start(controller) {
      controller.enqueue(decodeBase64(document.getElementById(id).textContent));
      controller.close();
    },
  });
  return new Response(packed.pipeThrough(new DecompressionStream("gzip")));
}

// Two readers, so that each loop meets one type of array and stays fast.

function readNarrow(bytes, column) {
  for (let i = 0, at = 0; at < bytes.length; i++) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    for (let shift = 7; byte & 0x80; shift += 7) {
      byte = bytes[at++];
      value |= (byte & 0x7f) << shift;
    }
    column[i] = value;
  }
  return column;
}

function readWide(bytes, column) {
  for (let i = 0, at = 0; at < bytes.length; i++) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    for (let scale = 128; byte & 0x80; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 0x7f) * scale;
    }
    column[i] = value;
  }
  return column;
}

function readColumn(bytes, count, { isWide, isDelta }) {
  const column = isWide ? readWide(bytes, new Float64Array(count)) : readNarrow(bytes, new Int32Array(count));
  if (isDelta) for (let i = 1; i < count; i++) column[i] += column[i - 1];
  return column;
}

/** A part's description, with each of its tables as a `count` and an array for each column. */
export async function loadPart(name) {
  const suffix = name && `-${name}`;
  // Only the first part comes before the script.
  if (name && document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  }
  const [part, numbers] = await Promise.all([
    unpack(`description${suffix}`).json(),
    unpack(`numbers${suffix}`).arrayBuffer(),
  ]);
  let at = 0;
  for (const { name: table, count, columns } of part.tables) {
    part[table] ??= { count };
    for (const column of columns) {
      part[table][column.name] = readColumn(new Uint8Array(numbers, at, column.bytes), count, column);
      at += column.bytes;
    }
  }
  return part;
}
