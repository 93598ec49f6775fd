// Passes the f32 shaders in a folder through Tint, which, unlike naga, checks that every barrier is reached uniformly.
// Tint has no f64, and those shaders differ only in one type and some constants.
// Usage: node tint.mjs FOLDER_OF_SHADERS
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { create } from "webgpu";

// Dawn frees the instance once nothing refers to it.
globalThis.gpu = create(["backend=null"]);
const adapter = await globalThis.gpu.requestAdapter();
const device = await adapter.requestDevice();

const names = globSync(join(process.argv[2], "*-f32.wgsl"));
let problems = 0;
for (const name of names) {
  const code = readFileSync(name, "utf8");
  device.pushErrorScope("validation");
  device.createShaderModule({ code });
  const error = await device.popErrorScope();
  if (error) {
    console.error(`${name}: ${error.message}`);
    problems += 1;
  }
}
console.log(`${names.length} shaders went through Tint, ${problems} with problems`);
process.exit(problems > 0 || names.length === 0 ? 1 : 0);
