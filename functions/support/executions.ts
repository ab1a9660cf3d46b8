import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { RunErrorInfo } from '#schema';
import { type Driver, executionName, type ExecutionState } from '#service';
import { BRISK } from './aws.ts';

const ENDINGS: Record<string, RunErrorInfo> = {
  ABORTED: { code: 'interrupted', message: 'The execution was aborted in Step Functions. The run can be resumed.' },
  TIMED_OUT: { code: 'interrupted', message: 'The execution timed out in Step Functions. The run can be resumed.' },
  FAILED: {
    code: 'step_failed',
    message: 'The execution failed in Step Functions; its history says why. Mend the cause, and resume the run.',
  },
  SUCCEEDED: { code: 'step_failed', message: 'The execution ended without a result. Resume the run.' },
};

export function stateOf(status: string): ExecutionState {
  const ended = ENDINGS[status];
  return ended ? { ended } : 'running';
}

/** Each generation of a run is one execution, and its name is what makes a second start harmless. */
export function machineDriver(stateMachineArn: string): Driver {
  const client = new SFNClient(BRISK);
  return {
    async start({ run_id, generation }) {
      const [name, input] = [executionName({ run_id, generation }), JSON.stringify({ run_id, generation })];
      try {
        await client.send(new StartExecutionCommand({ stateMachineArn, name, input }));
      } catch (error) {
        if ((error as Error).name !== 'ExecutionAlreadyExists') throw error;
      }
    },
    async state(execution) {
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${executionName(execution)}`;
      try {
        const { status = 'RUNNING' } = await client.send(new DescribeExecutionCommand({ executionArn }));
        return stateOf(status);
      } catch (error) {
        if ((error as Error).name === 'ExecutionDoesNotExist') return 'absent';
        throw error;
      }
    },
  };
}
