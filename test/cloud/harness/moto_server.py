"""Runs moto on a free loopback port, which it prints, until its standard input closes."""

import copy
import functools
import logging
import sys
import threading
import time
import types
import uuid

from moto.core.config import default_user_config
from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Dispatcher
from moto.server import ThreadedMotoServer

# Which service a host name belongs to is otherwise worked out from the disk for every request.
Dispatcher.get_backend_for_host = functools.cache(Dispatcher.get_backend_for_host)

if "--step-functions" in sys.argv:
    from moto.stepfunctions.models import StateMachine
    from moto.stepfunctions.parser.asl.component.common.path import result_path
    from moto.stepfunctions.parser.asl.component.common.retry import retrier_decl
    from moto.stepfunctions.parser.asl.component.state.exec.state_task.service.state_task_service_sfn import (
        StateTaskServiceSfn,
    )
    from moto.stepfunctions.parser.asl.eval.environment import Environment
    from moto.stepfunctions.parser.asl.eval.program_state import ProgramStopped
    from moto.stepfunctions.parser.asl.parse.asl_parser import AmazonStateLanguageParser as Parser
    from moto.stepfunctions.parser.asl.parse.preprocessor import Preprocessor
    from moto.stepfunctions.parser.asl.utils import boto_client, json_path
    from moto.stepfunctions.parser.models import StepFunctionsParserBackend as Backend

    default_user_config["stepfunctions"]["execute_state_machine"] = True

    # A deep copy trips over the locks of earlier executions, so only one execution could ever start.
    StateMachine.__deepcopy__ = lambda machine, memo: copy.copy(machine)

    # The definition keeps its real back-off; only the waiting is shortened.
    retrier_decl.time = types.SimpleNamespace(sleep=lambda seconds: time.sleep(min(seconds / 200, 0.02)))

    # moto would parse the definition and each path, and build a client, anew for every use, which is most of its time.
    parsed = functools.cache(Parser.parse)
    Parser.parse = lambda definition: (Preprocessor().visit(tree := parsed(definition)[1]), tree)
    json_path.parse = functools.cache(json_path.parse)
    result_path.parse = functools.cache(result_path.parse)
    clients, making, make = {}, threading.Lock(), boto_client.boto3.client

    def shared_client(service_name, **options):
        with making:
            if service_name not in clients:
                clients[service_name] = make(service_name, **options)
        return clients[service_name]

    boto_client.boto3 = types.SimpleNamespace(client=shared_client)

    # A task spells the fields of StartExecution with a capital, and the API without. moto does not translate.
    def recase(fields, change):
        for name in list(fields):
            fields[change(name[0]) + name[1:]] = fields.pop(name)

    serialise_input = StateTaskServiceSfn._normalise_parameters

    def to_api(task, parameters, **options):
        serialise_input(task, parameters, **options)
        recase(parameters, str.lower)

    StateTaskServiceSfn._normalise_parameters = to_api
    StateTaskServiceSfn._normalise_response = lambda task, response, **options: recase(response, str.upper)

    # On AWS a stop is final. In moto, the task that it interrupts can still fail the execution.
    set_error = Environment.set_error

    def set_error_unless_stopped(env, error):
        with env._state_mutex:
            if not isinstance(env._program_state, ProgramStopped):
                set_error(env, error)

    Environment.set_error = set_error_unless_stopped

    # AWS names an execution that was given no name.
    start = Backend.start_execution
    Backend.start_execution = lambda backend, arn, name=None, *rest, **named: start(
        backend, arn, name or str(uuid.uuid4()), *rest, **named
    )

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
server.stop()
