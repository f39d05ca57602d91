<?xml version="1.0" encoding="UTF-8"?>
{% set task_count = batch_run.tasks|length %}
{% set error_count = state_counts.elements()|select("in", error_states)|list|length %}
{% set skipped_count = state_counts["waiting"] + state_counts["running"] %}
{% macro render_run(run) %}
{% set report_path, traceback_path = find_run_files(run) %}
Steps: {{ run.steps }}
{% if run.actions_executed is not none %}
Device actions: {{ run.actions_executed }}
{% endif %}
{% if run.failed_line %}
Failed at line {{ run.failed_line }}{{ " of " ~ run.failed_file if run.failed_file }}: {{ run.failed_line_text }}
{% endif %}
{% if run.screenshot %}
[[ATTACHMENT|{{ batch_run.directory / run.screenshot }}]]
{% endif %}
{% for repair in run.repairs %}
Repaired line {{ repair.location }}: {{ repair.text }} ({{ repair.reason }})
{% endfor %}
{% for step_number in run.partial_steps %}
Step {{ step_number }} was partly executed.
{% endfor %}
{% for name, value in run.values.items() %}
Value {{ name }}: {{ value }}
{% endfor %}
{% if traceback_path %}
Traceback: {{ traceback_path }}
{% endif %}
{% if report_path %}
Report: {{ report_path }}
{% endif %}
{% if run.answer not in (none, "") %}
Answer: {{ run.answer|format_value }}
{% endif %}
{% endmacro %}
{% macro render_output(entry) %}
<system-out>Device: {{ entry.device }}
{{ render_run(entry) -}}
{% if entry.retry_refusal %}
{{ entry.retry_refusal }}
{% endif %}
{% for hook in entry.hooks %}

{{ hook.label }}: {{ format_status(hook.state) }}. {{ hook.message }}
{{ render_run(hook) -}}
{% endfor %}
</system-out>
{% endmacro %}
{% macro render_property(name, value) %}
{% if value is not none %}
<property name="{{ name }}" value="{{ value }}"/>
{% endif %}
{% endmacro %}
{% macro render_properties(task, entry) %}
{% set failed_run = entry.failed_hook or entry %}
{% for tag in task.tags|sort %}{{ render_property("tag", tag) }}{% endfor %}
{{- render_property("flaky", "true" if entry.is_flaky else none) }}
{{- render_property("attempts", entry.earlier_attempts|length + 1 if entry.earlier_attempts else none) }}
{%- for repair in entry.repairs %}{{ render_property("repaired_line", repair.location) }}{% endfor %}
{{- render_property("failed_hook", entry.failed_hook.name if entry.failed_hook else none) }}
{{- render_property("failed_line", failed_run.failed_line) }}
{{- render_property("failed_file", failed_run.failed_file or none) }}
{{- render_property("failed_line_text", failed_run.failed_line_text or none) }}
{{- render_property("screenshot", batch_run.directory / failed_run.screenshot if failed_run.screenshot else none) }}
{%- for name, value in entry.values.items() %}{{ render_property("value." ~ name, value) }}{% endfor %}
{% endmacro %}
<testsuites>
<testsuite name="{{ batch_run.name }}" tests="{{ task_count }}" failures="{{ task_count - state_counts["success"] - error_count - skipped_count }}" errors="{{ error_count }}" skipped="{{ skipped_count }}" time="{{ "%.2f"|format(totals.seconds) }}">
{% for task, entry in batch_run.read_entries() %}
<testcase classname="{{ batch_run.name }}" name="{{ make_unique_name(task.name, task.number) }}" time="{{ "%.2f"|format(entry.get_total("seconds")) }}">
{% if entry.state in pending_states %}
<skipped message="This task is waiting or running."/>
{% else %}
{% set properties = render_properties(task, entry) %}
{% if properties %}
<properties>
{{ properties }}</properties>
{% endif %}
{% if entry.status != "success" %}
{% set tag = "error" if entry.status in error_states else "failure" %}
<{{ tag }} type="{{ entry.status }}" message="{{ entry.status_message }}">{{ entry.status_message }}</{{ tag }}>
{% endif %}
{# These are the elements in which Maven Surefire reports the attempts of a test that it has rerun. #}
{% for attempt in entry.earlier_attempts %}
{% set tag = ("flaky" if entry.is_flaky else "rerun") ~ ("Error" if attempt.status in error_states else "Failure") %}
<{{ tag }} type="{{ attempt.status }}" message="{{ attempt.status_message }}">
<stackTrace>{{ attempt.status_message }}</stackTrace>
{{ render_output(attempt) }}</{{ tag }}>
{% endfor %}
{{ render_output(entry) -}}
{% endif %}
</testcase>
{% endfor %}
</testsuite>
</testsuites>
