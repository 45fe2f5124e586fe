// shop.js [ROUNDS]: hot recursion, JSON, regular expressions and sorting. Prints its pid.
function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function checkout() {
  const items = Array.from({ length: 5000 }, (_, i) => ({ name: `item${(i * 7919) % 5000}` }));
  const text = JSON.stringify(items);
  JSON.parse(text).sort((a, b) => (a.name < b.name ? -1 : 1));
  return fib(29) + text.match(/item\d+/g).length;
}

for (let round = Number(process.argv[2] ?? 20); round > 0; round--) checkout();
console.log(process.pid);
