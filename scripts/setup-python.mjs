// Installs what the Python tests need. `npm test` runs it first, and goes on without Python except in CI.
import { setUpPython } from './python.mjs';

try {
  setUpPython('tools');
} catch (error) {
  console.error(`The Python tests will be skipped: ${error.message}.`);
  if (process.env.CI === 'true') process.exitCode = 1;
}
