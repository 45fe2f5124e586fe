// Unpacks the recording that the page carries. src/output/html/page.h gives the layout.

export const RUNNING = 0;
export const STATES = ["running", "runnable", "blocked"];
export const STATE_LABELS = ["running", "waiting for a CPU", "blocked"];
export const KINDS = ["user", "library", "kernel", "label"];

const CELL_COLUMNS = ["first", "span", "thread", "node", "owner", "line", "lock", "state", "reason"];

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

/** Returns a function that reads the next column of LEB128 numbers into a typed array. */
function columnReader(bytes) {
  let position = 0;
  return (Type, count) => {
    const column = new Type(count);
    let at = position;
    for (let i = 0; i < count; i++) {
      let byte = bytes[at++];
      let value = byte & 0x7f;
      // Weights pass 32 bits, where shifts would wrap.
      for (let scale = 128; byte & 0x80; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 0x7f) * scale;
      }
      column[i] = value;
    }
    position = at;
    return column;
  };
}

/** Nodes come in preorder, so the subtree of node `n` is every node from `n` up to `end[n]`. */
function readTree(read, count) {
  const climb = read(Uint32Array, count);
  const func = read(Uint32Array, count);
  const parent = new Uint32Array(count);
  const depth = new Uint32Array(count);
  const end = new Uint32Array(count).fill(count);
  for (let node = 1; node < count; node++) {
    let above = node - 1;
    for (let steps = climb[node]; steps > 0; steps--) {
      end[above] = node;
      above = parent[above];
    }
    parent[node] = above;
    depth[node] = depth[above] + 1;
  }
  return { count, func, parent, depth, end };
}

/** Marks the kernel's frames that lie under a program's, unlike those of a kernel thread. */
function markKernelEntries({ tree: { count, func, parent }, functions }) {
  const kinds = Uint8Array.from(functions, ({ kind }) => kind);
  const kernel = KINDS.indexOf("kernel");
  const entered = new Uint8Array(count);
  for (let node = 1; node < count; node++) {
    const above = parent[node];
    if (kinds[func[node]] !== kernel || above === 0) continue;
    entered[node] = entered[above] || kinds[func[above]] < kernel;
  }
  return entered;
}

function readCells(read, count) {
  const cells = { count };
  for (const name of CELL_COLUMNS) cells[name] = read(Uint32Array, count);
  cells.weight = read(Float64Array, count);
  return cells;
}

export async function loadProfile() {
  const [profile, numbers] = await Promise.all([
    unpack("description").json(),
    unpack("numbers").arrayBuffer(),
  ]);
  const read = columnReader(new Uint8Array(numbers));
  profile.tree = readTree(read, profile.nodeCount);
  profile.tree.enteredKernel = markKernelEntries(profile);
  profile.cells = readCells(read, profile.cellCount);
  return profile;
}
