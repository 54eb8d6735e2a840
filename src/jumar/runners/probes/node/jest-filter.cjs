// Narrows Jest's test files to those that the plan wants.
"use strict";
const { wantedFiles } = require("./plan.cjs");

module.exports = (found) => {
  const wanted = found.filter((file) => wantedFiles.includes(file));
  return { filtered: [...wanted, ...wanted.map((test) => ({ test }))] }; // Jest 30 reads the first, and 29 the second
};
