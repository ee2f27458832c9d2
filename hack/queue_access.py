"""The chart's admission policies for queue access, from what each target says of its groups and queues."""

from grouper.queues import grants
from podmuster import grouper_config, queue_grants


def described():
    targets = [each for each in grouper_config.DEFAULTS.targets() if grants.grant_rules(each)]
    return {
        "useRules": queue_grants.use_rules(targets),
        "policies": {grants.GROUP_POLICY: _on_groups(targets), grants.POD_POLICY: _on_running_pods(targets)},
    }


def _on_groups(targets):
    def by_api_group(value):
        """The expression for the value that belongs to the requested kind of group."""
        entries = ", ".join(f"'{each.groups.kind.group}': '{value(each)}'" for each in targets)
        return f"{{{entries}}}[request.resource.group]"

    def queue_of(holder):
        return f"{holder}.?spec[?{by_api_group(lambda each: each.groups.queue_field)}].orValue('')"

    def or_omitted(variable):
        return f"{variable} == '' ? {by_api_group(lambda each: each.queues.grants.omitted_queue)} : {variable}"

    variables = {
        "named": queue_of("object"),
        "namedBefore": queue_of("oldObject"),
        "queue": or_omitted("variables.named"),
        "queueBefore": or_omitted("variables.namedBefore"),
        "isKept": "request.operation == 'UPDATE' && variables.queue == variables.queueBefore",
    }
    # Asked with no namespace, so that only a ClusterRoleBinding counts.
    is_granted = (
        f"authorizer.serviceAccount(request.namespace, '{grants.ACCOUNT}')"
        f".group({by_api_group(lambda each: each.queues.kind.group)})"
        f".resource({by_api_group(lambda each: each.queues.kind.plural)})"
        f".name(variables.queue).check('{grants.VERB}').allowed()"
    )
    return _policy(
        [_rule(each.groups.kind.group, [each.groups.resource.plural], "CREATE", "UPDATE") for each in targets],
        variables,
        f"variables.queue == '' || variables.isKept || {is_granted}",
        "'namespace ' + request.namespace + ' may not use queue ' + variables.queue"
        " + '; name another queue, or add the namespace to queueAccess.grants in the chart of podmuster'",
    )


def _on_running_pods(targets):
    """A running pod that left its group would be charged to no queue. One that has none may still be given one."""

    def group_in(holder):
        return f"{holder}.metadata.?annotations[?key].orValue('')"

    keys = [each.queues.grants.group_annotation for each in targets]
    return _policy(
        [_rule("", ["pods", "pods/status"], "UPDATE")],  # an update of the status can change annotations too
        {"changed": f"{keys}.filter(key, !({group_in('oldObject')} in ['', {group_in('object')}]))"},
        "!has(oldObject.spec.nodeName) || size(variables.changed) == 0",
        "'the pod has a node, so its annotation ' + variables.changed[0]"
        " + ' may not change; create the pod again in the other group'",
    )


def _rule(group, resources, *operations):
    return {"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": list(operations)}


def _policy(rules, variables, expression, message):
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": [{"expression": expression, "messageExpression": message, "reason": "Forbidden"}],
    }
