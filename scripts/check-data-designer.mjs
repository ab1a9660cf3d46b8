// Checks the Python package against NVIDIA's engine and Anonymizer. Arguments go to pytest.
// With DATA_DESIGNER_CHECKOUT set to a clone of Data Designer, it runs their recipes and tutorials too.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from './bundle.mjs';
import { pythonEnv, setUpPython } from './python.mjs';

const args = ['-m', 'pytest', '-q', '-rs', '--show-capture=no', 'checks', ...process.argv.slice(2)];
const options = { cwd: join(root, 'packages/python'), env: pythonEnv(join(root, 'dist')), stdio: 'inherit' };
process.exitCode = spawnSync(setUpPython('nvidia'), args, options).status ?? 1;
