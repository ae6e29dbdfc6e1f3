// chain.js SECONDS: compiled JavaScript frames. It follows the rules of workload.h.
'use strict';
const fs = require('fs');

// With --allow-natives-syntax, the compiler's choices are ours.
const optimize = new Function('f', 'run', `
    %PrepareFunctionForOptimization(f); run(); run(); %OptimizeFunctionOnNextCall(f); run();`);

function spin(rounds) {
    let state = 1;
    for (let i = 0; i < rounds; i++)
        state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return state;
}

function inner(rounds) {
    return spin(rounds) ^ 1;
}

function outer(rounds) {
    return inner(rounds) ^ 2;
}

function threadSeconds() {
    return fs.readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[0] / 1e9;
}

function work(seconds) {
    outer(1 << 22);
    const trial = threadSeconds();
    outer(1 << 25);
    // One call does all the work, because reading the clock from here is slow.
    const rounds = Math.min(2 ** 30 - 1, (1 << 25) * seconds / (threadSeconds() - trial)) | 0;
    const name = fs.openSync('/proc/thread-self/comm', 'w');
    fs.writeSync(name, 'preparing');
    const start = threadSeconds();
    fs.writeSync(name, 'working');
    outer(rounds);
    fs.writeSync(name, 'node');
    console.log(`work ${process.pid} ${threadSeconds() - start}`);
}

for (const each of [spin, inner, outer])
    optimize(each, () => outer(100));
work(Number(process.argv[2]));
