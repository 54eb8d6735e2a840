// Jest writes no JSON report when --bail stops it. This reporter writes the part of one that for-jest.cjs reads.
"use strict";
const { writeFileSync } = require("fs");

module.exports = class {
  constructor({ outputFile }) {
    this.path = outputFile;
  }

  onRunComplete(contexts, results) {
    const testResults = results.testResults.map((file) => ({
      name: file.testFilePath,
      status: file.failureMessage ? "failed" : "passed",
      message: file.failureMessage,
      assertionResults: file.testResults.map((test) => ({ ...test, failureDetails: undefined })),
    }));
    writeFileSync(this.path, JSON.stringify({ testResults, wasInterrupted: true }));
  }
};
