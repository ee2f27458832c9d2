"""Which queue a group is charged to, and whether it can be.

- `choice`: the queue that a workload asks for, and the one that its group has.
- `checks`: whether a queue exists and runs pods.
- `grants`: whether a namespace may use a queue. `reviews` asks the API server that.
- `checker`: all of those for one pod, as the webhook, the reconciler and `explain` need them.

Only `reviews` and `checker` wait for anything. A target describes its queues with `grouper.model.traits.HasQueues`.
"""
