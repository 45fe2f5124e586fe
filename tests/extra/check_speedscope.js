// check_speedscope.js FILE: fails unless the file follows the schema that speedscope ships.

import { readFileSync } from "node:fs";
import Ajv from "ajv";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const schema = read(new URL("node_modules/speedscope/dist/release/file-format-schema.json", import.meta.url));
const ajv = new Ajv();
if (!ajv.validate(schema, read(process.argv[2]))) throw new Error(ajv.errorsText());
