// Prints the licence of each package that is in the bundle, for scripts/bundle.
// Its argument is the "metafile" in which esbuild lists the files that it read.
const fs = require("node:fs");

function manifestOf(name) {
  return JSON.parse(fs.readFileSync(`node_modules/${name}/package.json`, "utf8"));
}

const metafile = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const packages = new Set();
for (const input of Object.keys(metafile.inputs)) {
  const match = /node_modules\/((@[^/]+\/)?[^/]+)/.exec(input);
  if (match) packages.add(match[1]);
}
// A package may have been built with its dependencies inside it, so those count too.
// The loop also visits the names that it adds.
for (const name of packages) {
  for (const dependency of Object.keys(manifestOf(name).dependencies ?? {})) {
    packages.add(dependency);
  }
}

console.log("The page holds code from these packages. Their licences follow.");
for (const name of [...packages].sort()) {
  console.log(`\n== ${name} ${manifestOf(name).version}\n`);
  console.log(fs.readFileSync(`node_modules/${name}/LICENSE`, "utf8").trimEnd());
}
