<?php
// Computes for about a millisecond in each of two places, then sleeps; prints the CPU time of each.
// orders.php ROUNDS. The tests know the lines that are marked.
function encode($count) {
    for ($sum = $i = 0; $i < $count; $i++) $sum = ($sum * 31 + $i) % 1000003; // hot
    return $sum;
}

function tally($count) {
    for ($sum = $i = 0; $i < $count; $i++) $sum = ($sum * 17 + $i) % 1000003;
    return $sum;
}

class Store {
    function persist($count) {
        return encode($count) + 1; // call
    }
}

function report($count) {
    return array_map('tally', [$count]);
}

function nap() {
    usleep(1000);
}

function cpu_time() {
    $usage = getrusage();
    return 1000000 * ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) +
        $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
}

function main($rounds) {
    $spent = ['encode' => 0, 'tally' => 0];
    $store = new Store();
    while ($rounds--) {
        $start = cpu_time();
        $store->persist(100000);
        $middle = cpu_time();
        report(50000);
        $spent['encode'] += $middle - $start;
        $spent['tally'] += cpu_time() - $middle;
        nap();
    }
    echo json_encode($spent), "\n";
}

main((int)($argv[1] ?? $_SERVER['ROUNDS']));
