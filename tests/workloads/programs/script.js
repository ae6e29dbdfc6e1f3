// script.js SIZE: everyday JavaScript work, for about SIZE seconds of CPU.
'use strict';
const zlib = require('zlib');

function makeOrders(count) {
    return Array.from({length: count}, (_, id) => ({
        id,
        customer: `user${id * 7919 % 500}@example.org`,
        items: [1, 2, 3, 4].map(n => ({price: id * n * 31 % 9973 / 100, count: n})),
    }));
}

const total = order => order.items.reduce((sum, item) => sum + item.price * item.count, 0);
const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

async function round() {
    const text = JSON.stringify(makeOrders(2000));
    JSON.parse(text).sort((a, b) => total(a) - total(b));
    const customers = new Map();
    for (const [, name] of text.matchAll(/(\w+)@\w+\.org/g))
        customers.set(name, (customers.get(name) ?? 0) + 1);
    await new Promise(done => zlib.deflate(text, {level: 1}, done));
    fibonacci(26);
}

(async () => {
    for (let i = 0; i < process.argv[2] * 40; i++)
        await round();
})();
