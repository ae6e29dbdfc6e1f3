// churn.js SECONDS: makes, runs and drops functions, whose memory V8 then gives to the next ones.
//
// driver_K calls only gN_0 with N % 7 == K, which calls gN_1, which calls gN_2. Each generation has
// a file of its own name, and gN_D is all on line D + 1 of it.
'use strict';
const fs = require('fs');
const vm = require('vm');

const DRIVERS = 7;
const drivers = Array.from({length: DRIVERS}, (_, k) => vm.runInThisContext(
    `(function driver_${k}(f, rounds) { return f(rounds) ^ 1; })`, {filename: 'drivers.js'}));
// With --allow-natives-syntax, the compiler's choices are ours.
const prepare = new Function('f', '%PrepareFunctionForOptimization(f)');
const optimize = new Function('f', '%OptimizeFunctionOnNextCall(f)');

function generate(n) {
    const loop = 'let s = 1; for (let i = 0; i < r; i++) s = Math.imul(s, 69069) + 1 | 0;';
    return vm.runInThisContext(`(() => { function g${n}_0(r) { ${loop} return g${n}_1(r) ^ s; }
        function g${n}_1(r) { ${loop} return g${n}_2(r) ^ s; }
        function g${n}_2(r) { ${loop} return s; }
        return [g${n}_0, g${n}_1, g${n}_2]; })()`, {filename: `g${n}.js`});
}

function threadSeconds() {
    return fs.readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[0] / 1e9;
}

const start = threadSeconds();
fs.writeFileSync('/proc/thread-self/comm', 'working');
for (let n = 0; threadSeconds() - start < Number(process.argv[2]); n++) {
    const functions = generate(n), driver = drivers[n % DRIVERS];
    functions.forEach(each => prepare(each));
    driver(functions[0], 2000);
    functions.forEach(each => optimize(each));
    driver(functions[0], 500000);
    if (n % 8 === 7)
        global.gc();
}
fs.writeFileSync('/proc/thread-self/comm', 'node');
console.log(`work ${process.pid} ${threadSeconds() - start}`);
if (process.argv[3] === 'kill')
    process.kill(process.pid, 'SIGKILL');
