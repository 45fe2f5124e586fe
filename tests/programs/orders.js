// Computes for about a millisecond in each of two places, then sleeps; prints the CPU time of each.
// orders.js ROUNDS. The tests know the lines that are marked.
const bed = new Int32Array(new SharedArrayBuffer(4));

function mix(sum, i) {
  return (sum * 31 + i) % 1000003;
}

function encode(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = mix(sum, i); // hot
  return sum;
}

function tally(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 17 + i) % 1000003;
  return sum;
}

class Store {
  persist(count) {
    return encode(count) + 1; // call
  }
}

function report(count) {
  return [count].map(function each(n) { return tally(n); })[0];
}

function nap() {
  Atomics.wait(bed, 0, 0, 1);
}

function cpuTime() {
  const usage = process.cpuUsage();
  return usage.user + usage.system;
}

function main(rounds) {
  const spent = { encode: 0, tally: 0 }, store = new Store();
  for (let round = 0; round < rounds; round++) {
    const start = cpuTime();
    bed.kept = store.persist(200000);
    const middle = cpuTime();
    bed.kept += report(100000);
    spent.encode += middle - start;
    spent.tally += cpuTime() - middle;
    nap();
  }
  console.log(JSON.stringify(spent));
}

main(Number(process.argv[2]));
