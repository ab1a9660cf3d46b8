// Preloaded into a measured process, which then reports its peak memory, in kB, and its CPU time, in µs, on descriptor 3.
if (require('node:worker_threads').isMainThread) {
  process.on('exit', () => {
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    require('node:fs').writeSync(3, `${maxRSS} ${userCPUTime + systemCPUTime}`);
  });
}
