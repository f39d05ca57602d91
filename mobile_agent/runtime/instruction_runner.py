"""Runs an instruction, either as a flow or as one task for the agents, and verifies its success."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from agents.memory import Memory
from agents.screen_check import CheckResult
from agents.team import Team
from agents.types import AgentContext, Task
from controller import capabilities
from mobile_agent.errors import RunAbortedError
from mobile_agent.execution.expectations import ExpectedTexts
from mobile_agent.flows.generation.input_variables import check_inputs_distinct
from mobile_agent.flows.replay.answers import convert_read_number, find_answer_line
from mobile_agent.flows.replay.checks import CheckStepRunner
from mobile_agent.flows.replay.conditions import ConditionEvaluator
from mobile_agent.flows.replay.control_flow import BlockRunner
from mobile_agent.flows.replay.direct_steps import DirectStepRunner
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.repair import RepairSteps, format_repaired_flow, write_repaired_flow
from mobile_agent.flows.replay.runner import FlowRunner
from mobile_agent.flows.syntax.parser import Flow, FlowLine, strip_hints, walk_lines
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES
from mobile_agent.flows.syntax.validation import prepare_flow
from mobile_agent.loop.agent_loop import AgentLoop
from mobile_agent.loop.completion import CompletionChecker
from mobile_agent.loop.context_builder import ContextBuilder, get_agent_screen
from mobile_agent.loop.decision_executor import DecisionExecutor
from mobile_agent.loop.planning import PlanScheduler
from mobile_agent.loop.reflection import ReflectionTracker
from mobile_agent.loop.state import LoopState
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import TaskSuccess
from mobile_agent.records.run_directory import read_run
from mobile_agent.runtime.components import RunComponents
from mobile_agent.runtime.run_request import RunRequest
from mobile_agent.safety.duplicate_actions import is_repetition_requested
from mobile_agent.text_files import read_text
from mobile_agent.variables import expand_variables, find_variable_names


class InstructionRunner:
    def __init__(
        self,
        request: RunRequest,
        instruction: str,
        add_info: tuple[str, ...],
        team: Team | None,
        components: RunComponents,
    ) -> None:
        self._request = request
        self._settings = request.settings
        self._knowledge = request.resources.knowledge
        self._instruction = instruction
        self._add_info = add_info
        self._team = team
        flow_path = request.instruction if isinstance(request.instruction, Path) else request.flow_path
        self._flow_directory = flow_path.parent if flow_path else Path()
        self._components = components
        self._memory = Memory() if request.settings.memory_switch else None  # shared by all goals of a flow
        self._expected_texts = ExpectedTexts(
            request.settings.expect, components.variables, components.observer, components.typed_texts
        )

    def run_instruction(self) -> TaskSuccess:
        device = self._components.device
        action_types = (*self._components.action_types, *capabilities.get_testing_actions(device))
        flow = prepare_flow(
            self._instruction,
            has_model=self._team is not None,
            can_check=bool(self._team and self._team.checker),
            variables=self._components.variables,
            secrets=self._components.secrets.values,
            action_names={action_type.name for action_type in action_types},
            device_kind=device.kind,
            is_known_app=lambda name: bool(self._knowledge.find_package(name) or device.find_app(name)),
            custom_actions={action_type.name: action_type for action_type in self._request.custom_actions},
            directory=self._flow_directory,
            is_from_user=self._request.is_from_user,
            can_repair=self._settings.repair,
        )
        if flow:
            return self._run_flow(flow)
        if self._settings.save_flow:
            check_inputs_distinct(self._instruction, self._settings.variables)
        return self._verify_success(self._run_agents(goal="", returns_final_answer=True))

    def _run_flow(self, flow: Flow) -> TaskSuccess:
        components = self._components
        session, observer, recorder = components.session, components.observer, components.recorder
        for notice in flow.notices:
            recorder.publish_notice(notice)
        all_lines = list(walk_lines(flow.lines))
        if any(find_variable_names(line.text, BUILTIN_VARIABLES) for line in all_lines if "dollar" in line.text):
            components.variables.update(BUILTIN_VARIABLES)
        components.crash_detector.start_flow()
        command = flow.lines[0].command
        # Opening an app needs no text from the screen, so it does not wait for the OCR models.
        starts_with_launch = command.verb == "open_app" and not (command.is_description or command.is_optional)
        observation = observer.capture_without_ocr() if starts_with_launch else session.observe_screen()
        flow_screen = FlowScreen(
            observation, session, observer, recorder, components.step_recorder, components.typed_texts
        )
        main_lines = [line for line in flow.lines if line.command.verb != "finally"]
        answer_line = find_answer_line(list(walk_lines(main_lines)), self._request.answer_schema)
        flow_runner = FlowRunner(
            flow_screen,
            observer,
            recorder,
            self._run_agents if self._team else None,
            check_steps=CheckStepRunner(flow_screen, components.variables, self._check_statement),
            direct_steps=DirectStepRunner(
                flow_screen,
                components.variables,
                self._request.custom_actions,
                self._flow_directory,
                recorder.run_directory,
            ),
            can_repair=self._settings.repair,
            assigned_names={line.command.variable for line in all_lines} - {""},
            answer_line=answer_line,
            variables=components.variables,
            action_types=components.action_types,
            find_app=components.device.find_app,
            check_limits=components.limits.check_limits,
        )

        def verify_success(success: TaskSuccess) -> TaskSuccess:
            answer = convert_read_number(success.answer, answer_line, self._request.answer_schema)
            return self._verify_success(success.model_copy(update={"answer": answer}))

        conditions = ConditionEvaluator(flow_screen, components.variables)
        block_runner = BlockRunner(
            flow_runner, conditions, flow_screen, components.variables, components.limits, recorder.publish_notice
        )
        success = block_runner.run_flow(flow.lines, verify_success)
        self._write_repaired_flows(flow_runner.repairs)
        return success

    def _write_repaired_flows(self, repairs: Mapping[FlowLine, RepairSteps]) -> None:
        """Write a repaired copy of the instruction and of each sub-flow that has a line in `repairs`."""
        recorder, instruction = self._components.recorder, self._request.instruction
        for file in dict.fromkeys(line.file for line in repairs):
            source_text = read_text(file.path) if file.path else self._instruction
            file_repairs = {line: repair for line, repair in repairs.items() if line.file == file}
            text = format_repaired_flow(source_text, file_repairs, read_run(recorder.run_directory))
            source = file.path or (instruction if isinstance(instruction, Path) else None)
            write_repaired_flow(
                self._components.secrets.redact(text), source, recorder.run_directory, recorder.publish_notice
            )

    def _check_statement(self, statement: str, observation: Observation) -> CheckResult:
        assert self._team is not None and self._team.checker is not None
        components = self._components
        task = Task(statement, components.device.kind)
        context = AgentContext(task, get_agent_screen(observation), app=observation.state.app)
        future = components.scope.submit(self._team.checker.check_statement, context, statement)
        return components.observer.capture_until_done(future)

    def _run_agents(self, goal: str, returns_final_answer: bool) -> TaskSuccess:
        """Run the agent loop on one `goal` of a flow or, if `goal` is empty, on the whole instruction."""
        assert self._team is not None
        task = Task(
            expand_variables(strip_hints(self._instruction), self._settings.variables),
            self._components.device.kind,
            self._components.action_types,
            self._add_info,
            tuple(self._components.secrets.values),
            self._request.answer_schema if returns_final_answer else None,
            goal,
        )
        success = self._create_agent_loop(self._team, task).run_until_finished()
        if goal and isinstance(success.answer, str):  # the flow may compare or type it
            return success.model_copy(update={"answer": self._components.secrets.restore_text(success.answer)})
        return success

    def _create_agent_loop(self, team: Team, task: Task) -> AgentLoop:
        components = self._components
        session, observer = components.session, components.observer
        recorder, scope = components.recorder, components.scope
        conversation_format = team.decision.conversation_format
        state = LoopState.create_initial(
            len(recorder.steps), conversation_format.max_images if conversation_format else 0
        )
        # One goal of a flow needs no plan, and `expect` applies only to the end of the whole instruction.
        planner = PlanScheduler(None if task.goal else team.planning, state, recorder, scope)
        expected_texts = self._expected_texts if self._settings.expect and not task.goal else None
        find_app = components.device.find_app if conversation_format and conversation_format.includes_app_name else None
        context_builder = ContextBuilder(task, state, recorder.steps, self._memory, self._knowledge, planner, find_app)
        is_launcher = partial(capabilities.is_launcher, components.device)
        reflection = ReflectionTracker(
            team.reflection,
            observer,
            components.reported_risks,
            recorder,
            scope,
            is_launcher=is_launcher,
            reports_no_ops=self._settings.reflection_switch,
        )
        executor = DecisionExecutor(
            state,
            session,
            observer,
            components.grounder,
            context_builder,
            reflection,
            CompletionChecker(
                team.decision, team.reflection, expected_texts, components.mistyped_fields, observer, scope
            ),
            components.step_recorder,
            steps=recorder.steps,
            check_step_limit=components.limits.check_step_limit,
            notify=recorder.publish_notice,
            allows_cycles=is_repetition_requested(task.goal or task.instruction),
        )
        return AgentLoop(
            state, session, observer, context_builder, team.decision, reflection, executor, scope, is_launcher
        )

    def _verify_success(self, success: TaskSuccess) -> TaskSuccess:
        self._request.validate_answer(success.answer)
        if not self._settings.expect or "expect" in success.checked_by:
            return success
        if failure := self._expected_texts.find_failure(self._components.session.observe_screen()):
            raise RunAbortedError("failed_check", f"The final screen lacks an expected text. {failure}.")
        return TaskSuccess(answer=success.answer, checked_by=(*success.checked_by, "expect"))
