# A patch to Argo's workflow-controller-configmap, as KFP installs it. It replaces `workflowDefaults`, so copy in any
# other defaults that you have set there.
#
# KFP's policy, OnError, retries a pod that has vanished but not one that was evicted. Always alone would also repeat each
# real failure, at every level of the graph. With the expression, only a pod that was lost or ended from outside is retried.
data:
  workflowDefaults: |
    spec:
      ttlStrategy:
        secondsAfterCompletion: 3600
        secondsAfterSuccess: 3600
        secondsAfterFailure: 3600
      templateDefaults:
        retryStrategy:
          limit: '2'
          retryPolicy: Always
          expression: >-
            lastRetry.status == 'Error' || lastRetry.exitCode in ['137', '143']
            || lastRetry.message matches '(?i)evict|preempt|shutdown|shutting down|node was low|pod deleted'
