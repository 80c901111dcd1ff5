// Times an export's WebAssembly and ONNX Runtime Web, on one thread: race.mjs FOLDER MODEL.onnx RUNTIME...
// The folder holds input0.bin and so on. It prints JSON, and writes each runtime's first output there.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, onnx, ...names] = process.argv.slice(2);
const ports = JSON.parse(readFileSync(join(folder, "inputs.json")));
const arrays = ports.map((port, i) => new globalThis[port.array](new Uint8Array(readFileSync(join(folder, `input${i}.bin`))).buffer));
const byName = (wrap) => Object.fromEntries(ports.map((port, i) => [port.name, wrap(port, arrays[i])]));

function installed(name) {
  const require = createRequire(join(process.cwd(), "any.js"));
  try {
    require.resolve(name);
  } catch {
    console.error(`${name} is missing: run \`npm install ${name}\` in the current folder`);
    process.exit(1);
  }
  return require(name);
}

const starters = {
  async ukern() {
    const model = await (await import(pathToFileURL(join(folder, "model.mjs")))).load();
    const feeds = byName((_, array) => array);
    return () => model.run(feeds)[model.outputs[0].name];
  },
  async "ONNX Runtime Web"() {
    const ort = installed("onnxruntime-web");
    ort.env.wasm.numThreads = 1;
    const session = await ort.InferenceSession.create(readFileSync(onnx), { graphOptimizationLevel: "all" });
    const feeds = byName((port, array) => new ort.Tensor(port.dtype, array, port.shape));
    return async () => (await session.run(feeds))[session.outputNames[0]].data;
  },
};

async function seconds(run) {
  const start = performance.now();
  await run();
  return (performance.now() - start) / 1000;
}

const runs = {}, report = {};
for (const name of names) {
  let output;
  const first = await seconds(async () => (output = await (runs[name] = await starters[name]())()));
  writeFileSync(join(folder, `${name}.bin`), output);
  report[name] = { first, samples: [] };
}
// A lone runtime is asked only for its first result. Engines optimise hot code as it runs, so two rounds are dropped.
for (let round = -2; names.length > 1 && round < 7; round++) {
  for (const name of names) {
    const times = [];
    for (let spent = 0; spent < (round < 0 ? 0.5 : 0.1) || times.length < 2; spent += times.at(-1)) times.push(await seconds(runs[name]));
    if (round >= 0) report[name].samples.push(...times.slice(1));
  }
}
console.log(JSON.stringify(report));
