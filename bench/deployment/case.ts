import { runTogether } from '../../test/support/virtual-deployment.ts';

const [limits, jobs] = JSON.parse(process.argv[2] as string) as Parameters<typeof runTogether>;
console.log(JSON.stringify(await runTogether(limits, jobs)));
