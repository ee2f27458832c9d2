# What the daemons of 0.1.0 (commit 5442a59) wrote into their ConfigMaps when they were run with these commands.
# It is stored data: never edit it to make a test pass.
- command:
  - grouper
  - --webhook-bind-address=127.0.0.1:19443
  - --gpu-sharing-mode=NvFractions
  data:
    plugins: |-
      [
        {
          "name": "aml_job",
          "package": "podmuster",
          "kinds": [
            "AmlJob.amlarc.azureml.com"
          ]
        },
        {
          "name": "deployment",
          "package": "podmuster",
          "kinds": [
            "Deployment.apps",
            "Rollout.argoproj.io",
            "CloneSet.apps.kruise.io"
          ]
        },
        {
          "name": "grove",
          "package": "podmuster",
          "kinds": [
            "PodCliqueSet.grove.io",
            "PodGangSet.grove.io"
          ]
        },
        {
          "name": "job",
          "package": "podmuster",
          "kinds": [
            "Job.batch"
          ]
        },
        {
          "name": "cron_job",
          "package": "podmuster",
          "kinds": [
            "CronJob.batch"
          ]
        },
        {
          "name": "job_set",
          "package": "podmuster",
          "kinds": [
            "JobSet.jobset.x-k8s.io"
          ]
        },
        {
          "name": "knative_service",
          "package": "podmuster",
          "kinds": [
            "Service.serving.knative.dev"
          ]
        },
        {
          "name": "training_job",
          "package": "podmuster",
          "kinds": [
            "TFJob.kubeflow.org",
            "XGBoostJob.kubeflow.org",
            "JAXJob.kubeflow.org",
            "PaddleJob.kubeflow.org"
          ]
        },
        {
          "name": "mpi_job",
          "package": "podmuster",
          "kinds": [
            "MPIJob.kubeflow.org"
          ]
        },
        {
          "name": "pytorch_job",
          "package": "podmuster",
          "kinds": [
            "PyTorchJob.kubeflow.org"
          ]
        },
        {
          "name": "leader_worker_set",
          "package": "podmuster",
          "kinds": [
            "LeaderWorkerSet.leaderworkerset.x-k8s.io"
          ]
        },
        {
          "name": "notebook",
          "package": "podmuster",
          "kinds": [
            "Notebook.kubeflow.org"
          ]
        },
        {
          "name": "plain",
          "package": "podmuster",
          "kinds": [
            "StatefulSet.apps",
            "ReplicaSet.apps",
            "SeldonDeployment.machinelearning.seldon.io",
            "VirtualMachineInstance.kubevirt.io",
            "DevWorkspace.workspace.devfile.io",
            "ScheduledWorkflow.kubeflow.org",
            "PipelineRun.tekton.dev",
            "TaskRun.tekton.dev"
          ]
        },
        {
          "name": "pod",
          "package": "podmuster",
          "kinds": [
            "Pod."
          ]
        },
        {
          "name": "ray",
          "package": "podmuster",
          "kinds": [
            "RayCluster.ray.io",
            "RayJob.ray.io",
            "RayService.ray.io"
          ]
        },
        {
          "name": "runai_job",
          "package": "podmuster",
          "kinds": [
            "RunaiJob.run.ai"
          ]
        },
        {
          "name": "spark",
          "package": "podmuster",
          "kinds": [
            "SparkApplication.sparkoperator.k8s.io"
          ]
        },
        {
          "name": "spot_request",
          "package": "podmuster",
          "kinds": [
            "SPOTRequest.egx.nvidia.io"
          ]
        },
        {
          "name": "train_job",
          "package": "podmuster",
          "kinds": [
            "TrainJob.trainer.kubeflow.org"
          ]
        },
        {
          "name": "workload_runner",
          "package": "podmuster",
          "kinds": [
            "WorkloadRunner.run.ai"
          ]
        },
        {
          "name": "dynamo",
          "package": "podmuster",
          "kinds": [
            "DynamoGraphDeployment.nvidia.com",
            "DynamoComponentDeployment.nvidia.com"
          ]
        },
        {
          "name": "argo_workflow",
          "package": "podmuster",
          "kinds": [
            "Workflow.argoproj.io",
            "CronWorkflow.argoproj.io"
          ]
        },
        {
          "name": "kserve",
          "package": "podmuster",
          "kinds": [
            "InferenceService.serving.kserve.io",
            "LLMInferenceService.serving.kserve.io"
          ]
        },
        {
          "name": "ome",
          "package": "podmuster",
          "kinds": [
            "InferenceService.ome.io"
          ]
        },
        {
          "name": "nim",
          "package": "podmuster",
          "kinds": [
            "NIMService.apps.nvidia.com",
            "NIMPipeline.apps.nvidia.com"
          ]
        },
        {
          "name": "disaggregated_set",
          "package": "podmuster",
          "kinds": [
            "DisaggregatedSet.disaggregatedset.x-k8s.io"
          ]
        },
        {
          "name": "role_based_group",
          "package": "podmuster",
          "kinds": [
            "RoleBasedGroup.workloads.x-k8s.io",
            "RoleBasedGroupSet.workloads.x-k8s.io"
          ]
        },
        {
          "name": "app_wrapper",
          "package": "podmuster",
          "kinds": [
            "AppWrapper.workload.codeflare.dev"
          ]
        },
        {
          "name": "ray_cron_job",
          "package": "podmuster",
          "kinds": [
            "RayCronJob.ray.io"
          ]
        },
        {
          "name": "scheduled_spark",
          "package": "podmuster",
          "kinds": [
            "ScheduledSparkApplication.sparkoperator.k8s.io"
          ]
        },
        {
          "name": "runai_workload",
          "package": "podmuster",
          "kinds": [
            "TrainingWorkload.run.ai",
            "InteractiveWorkload.run.ai",
            "DistributedWorkload.run.ai",
            "InferenceWorkload.run.ai",
            "DistributedInferenceWorkload.run.ai"
          ]
        }
      ]
    settings: |-
      {
        "grouping": {
          "namespace": "podmuster",
          "workers": 32,
          "queue_label": "kai.scheduler/queue",
          "node_pool_label": "kai.scheduler/node-pool",
          "queue_check": "warn",
          "queue_access": "off",
          "karta": true,
          "defaults_name": "",
          "defaults_namespace": "",
          "pod_selector": {},
          "namespace_selector": {},
          "exempt_namespaces": [
            "kube-system"
          ],
          "plugins": {
            "search_legacy_groups": true,
            "knative_gang_schedule": true,
            "extra": {}
          }
        },
        "target_options": {
          "kai": {
            "scheduler_name": "kai-scheduler"
          },
          "volcano": {
            "scheduler_name": "",
            "topology_tiers": {},
            "min_resources": true
          },
          "coscheduling": {
            "scheduler_name": ""
          },
          "kueue": {
            "pod_groups": false,
            "managed_kinds": [
              "Job.batch",
              "JobSet.jobset.x-k8s.io",
              "MPIJob.kubeflow.org",
              "TrainJob.trainer.kubeflow.org",
              "RayJob.ray.io",
              "RayCluster.ray.io",
              "RayService.ray.io",
              "AppWrapper.workload.codeflare.dev",
              "Deployment.apps",
              "StatefulSet.apps",
              "LeaderWorkerSet.leaderworkerset.x-k8s.io"
            ]
          }
        },
        "sharing": {
          "enabled": false,
          "block_visible_devices": false,
          "hami": false,
          "runtime_class": "nvidia",
          "gpu_resource": "nvidia.com/gpu",
          "given_mode": "NvFractions",
          "binder_users": []
        },
        "webhook": {
          "bind_address": {
            "host": "127.0.0.1",
            "port": 19443
          },
          "port": null,
          "url": "",
          "gang_failure_policy": "Ignore",
          "service_name": "podmuster-webhook",
          "secret_name": "podmuster-webhook-tls",
          "cert_dir": "",
          "ca_file": "",
          "ca_bundle": "",
          "ca_overlap_seconds": 600.0,
          "client_ca_file": "",
          "client_name": "",
          "drain_seconds": 5.0
        }
      }
    version: 0.1.0
- command:
  - grouper
  - --scheduler-name=kai
  - --volcano-scheduler-name=volcano
  - --volcano-topology-tiers=rack=leaf,zone=spine
  - --volcano-min-resources=false
  - --coscheduling-scheduler-name=coscheduler
  - --kueue-pod-groups
  - --kueue-managed-kinds=Job.batch,Pod
  - --namespace=default
  - --max-concurrent-reconciles=7
  - --queue-label-key=example.com/team
  - --nodepool-label-key=
  - --queue-check=deny
  - --queue-access=warn
  - --generic-karta-fallback=false
  - --knative-gang-schedule=false
  - --search-legacy-pg=false
  - --default-priorities-configmap-name=kinds
  - --default-priorities-configmap-namespace=gangs
  - --pod-label-selector=a=b,c=
  - --namespace-label-selector=d=e
  - --exempt-namespaces=one,two
  - --plugin-setting=sizes=1,2
  - --plugin-setting=rule=a=b
  - --gpu-sharing-enabled
  - --hami-core-enabled
  - --block-nvidia-visible-devices
  - --binder-users=kai-binder
  - --gpu-fraction-runtime-class-name=
  - --gpu-resource-name=amd.com/gpu
  - --webhook-bind-address=127.0.0.1:1
  - --webhook-addr=19443
  - --webhook-url=https://127.0.0.1:19443
  - --gang-failure-policy=Fail
  - --webhook-service-name=hooks
  - --webhook-secret-name=keys
  - --ca-overlap-seconds=90.5
  - --drain-seconds=0
  data:
    plugins: |-
      [
        {
          "name": "aml_job",
          "package": "podmuster",
          "kinds": [
            "AmlJob.amlarc.azureml.com"
          ]
        },
        {
          "name": "deployment",
          "package": "podmuster",
          "kinds": [
            "Deployment.apps",
            "Rollout.argoproj.io",
            "CloneSet.apps.kruise.io"
          ]
        },
        {
          "name": "grove",
          "package": "podmuster",
          "kinds": [
            "PodCliqueSet.grove.io",
            "PodGangSet.grove.io"
          ]
        },
        {
          "name": "job",
          "package": "podmuster",
          "kinds": [
            "Job.batch"
          ]
        },
        {
          "name": "cron_job",
          "package": "podmuster",
          "kinds": [
            "CronJob.batch"
          ]
        },
        {
          "name": "job_set",
          "package": "podmuster",
          "kinds": [
            "JobSet.jobset.x-k8s.io"
          ]
        },
        {
          "name": "knative_service",
          "package": "podmuster",
          "kinds": [
            "Service.serving.knative.dev"
          ]
        },
        {
          "name": "training_job",
          "package": "podmuster",
          "kinds": [
            "TFJob.kubeflow.org",
            "XGBoostJob.kubeflow.org",
            "JAXJob.kubeflow.org",
            "PaddleJob.kubeflow.org"
          ]
        },
        {
          "name": "mpi_job",
          "package": "podmuster",
          "kinds": [
            "MPIJob.kubeflow.org"
          ]
        },
        {
          "name": "pytorch_job",
          "package": "podmuster",
          "kinds": [
            "PyTorchJob.kubeflow.org"
          ]
        },
        {
          "name": "leader_worker_set",
          "package": "podmuster",
          "kinds": [
            "LeaderWorkerSet.leaderworkerset.x-k8s.io"
          ]
        },
        {
          "name": "notebook",
          "package": "podmuster",
          "kinds": [
            "Notebook.kubeflow.org"
          ]
        },
        {
          "name": "plain",
          "package": "podmuster",
          "kinds": [
            "StatefulSet.apps",
            "ReplicaSet.apps",
            "SeldonDeployment.machinelearning.seldon.io",
            "VirtualMachineInstance.kubevirt.io",
            "DevWorkspace.workspace.devfile.io",
            "ScheduledWorkflow.kubeflow.org",
            "PipelineRun.tekton.dev",
            "TaskRun.tekton.dev"
          ]
        },
        {
          "name": "pod",
          "package": "podmuster",
          "kinds": [
            "Pod."
          ]
        },
        {
          "name": "ray",
          "package": "podmuster",
          "kinds": [
            "RayCluster.ray.io",
            "RayJob.ray.io",
            "RayService.ray.io"
          ]
        },
        {
          "name": "runai_job",
          "package": "podmuster",
          "kinds": [
            "RunaiJob.run.ai"
          ]
        },
        {
          "name": "spark",
          "package": "podmuster",
          "kinds": [
            "SparkApplication.sparkoperator.k8s.io"
          ]
        },
        {
          "name": "spot_request",
          "package": "podmuster",
          "kinds": [
            "SPOTRequest.egx.nvidia.io"
          ]
        },
        {
          "name": "train_job",
          "package": "podmuster",
          "kinds": [
            "TrainJob.trainer.kubeflow.org"
          ]
        },
        {
          "name": "workload_runner",
          "package": "podmuster",
          "kinds": [
            "WorkloadRunner.run.ai"
          ]
        },
        {
          "name": "dynamo",
          "package": "podmuster",
          "kinds": [
            "DynamoGraphDeployment.nvidia.com",
            "DynamoComponentDeployment.nvidia.com"
          ]
        },
        {
          "name": "argo_workflow",
          "package": "podmuster",
          "kinds": [
            "Workflow.argoproj.io",
            "CronWorkflow.argoproj.io"
          ]
        },
        {
          "name": "kserve",
          "package": "podmuster",
          "kinds": [
            "InferenceService.serving.kserve.io",
            "LLMInferenceService.serving.kserve.io"
          ]
        },
        {
          "name": "ome",
          "package": "podmuster",
          "kinds": [
            "InferenceService.ome.io"
          ]
        },
        {
          "name": "nim",
          "package": "podmuster",
          "kinds": [
            "NIMService.apps.nvidia.com",
            "NIMPipeline.apps.nvidia.com"
          ]
        },
        {
          "name": "disaggregated_set",
          "package": "podmuster",
          "kinds": [
            "DisaggregatedSet.disaggregatedset.x-k8s.io"
          ]
        },
        {
          "name": "role_based_group",
          "package": "podmuster",
          "kinds": [
            "RoleBasedGroup.workloads.x-k8s.io",
            "RoleBasedGroupSet.workloads.x-k8s.io"
          ]
        },
        {
          "name": "app_wrapper",
          "package": "podmuster",
          "kinds": [
            "AppWrapper.workload.codeflare.dev"
          ]
        },
        {
          "name": "ray_cron_job",
          "package": "podmuster",
          "kinds": [
            "RayCronJob.ray.io"
          ]
        },
        {
          "name": "scheduled_spark",
          "package": "podmuster",
          "kinds": [
            "ScheduledSparkApplication.sparkoperator.k8s.io"
          ]
        },
        {
          "name": "runai_workload",
          "package": "podmuster",
          "kinds": [
            "TrainingWorkload.run.ai",
            "InteractiveWorkload.run.ai",
            "DistributedWorkload.run.ai",
            "InferenceWorkload.run.ai",
            "DistributedInferenceWorkload.run.ai"
          ]
        }
      ]
    settings: |-
      {
        "grouping": {
          "namespace": "default",
          "workers": 7,
          "queue_label": "example.com/team",
          "node_pool_label": "",
          "queue_check": "deny",
          "queue_access": "warn",
          "karta": false,
          "defaults_name": "kinds",
          "defaults_namespace": "gangs",
          "pod_selector": {
            "a": "b",
            "c": ""
          },
          "namespace_selector": {
            "d": "e"
          },
          "exempt_namespaces": [
            "one",
            "two"
          ],
          "plugins": {
            "search_legacy_groups": false,
            "knative_gang_schedule": false,
            "extra": {
              "sizes": "1,2",
              "rule": "a=b"
            }
          }
        },
        "target_options": {
          "kai": {
            "scheduler_name": "kai"
          },
          "volcano": {
            "scheduler_name": "volcano",
            "topology_tiers": {
              "rack": "leaf",
              "zone": "spine"
            },
            "min_resources": false
          },
          "coscheduling": {
            "scheduler_name": "coscheduler"
          },
          "kueue": {
            "pod_groups": true,
            "managed_kinds": [
              "Job.batch",
              "Pod"
            ]
          }
        },
        "sharing": {
          "enabled": true,
          "block_visible_devices": true,
          "hami": true,
          "runtime_class": "",
          "gpu_resource": "amd.com/gpu",
          "given_mode": null,
          "binder_users": [
            "kai-binder"
          ]
        },
        "webhook": {
          "bind_address": {
            "host": "127.0.0.1",
            "port": 1
          },
          "port": 19443,
          "url": "https://127.0.0.1:19443",
          "gang_failure_policy": "Fail",
          "service_name": "hooks",
          "secret_name": "keys",
          "cert_dir": "",
          "ca_file": "",
          "ca_bundle": "",
          "ca_overlap_seconds": 90.5,
          "client_ca_file": "",
          "client_name": "",
          "drain_seconds": 0.0
        }
      }
    version: 0.1.0
- command:
  - binder
  data:
    plugins: '[]'
    settings: |-
      {
        "scheduler_name": "kai-scheduler",
        "reservations": {
          "namespace": "kai-resource-reservation",
          "service_account": "kai-resource-reservation",
          "app_label": "kai-resource-reservation",
          "image": "registry/local/kai-scheduler/resource-reservation",
          "args": [],
          "timeout": 40,
          "resources": {},
          "pod_security_context": {},
          "container_security_context": {},
          "runtime_class": "",
          "fake_gpus": false,
          "gpu_resource": "nvidia.com/gpu",
          "pull_secrets": [],
          "priority_class": ""
        },
        "steps": {
          "order": [
            "volumebinding",
            "dynamicresources",
            "gpusharing"
          ],
          "volume_timeout": 120,
          "claim_timeout": 120,
          "cdi": null,
          "hami": false,
          "nv_fractions": false
        },
        "workers": 32,
        "base_delay": 1.0,
        "max_delay": 60.0,
        "evict_unreserved": true,
        "mass_loss": 5,
        "eviction_delay": 2.0,
        "sweep_seconds": 60.0,
        "given_mode": null,
        "ignored_fields": []
      }
    version: 0.1.0
- command:
  - binder
  - --scheduler-name=kai
  - --resource-reservation-namespace=default
  - --resource-reservation-service-account=holder
  - --resource-reservation-app-label=held
  - --resource-reservation-pod-image=podmuster:0.1.0
  - --resource-reservation-pod-args=agent
  - --resource-reservation-pull-secrets=a,b
  - --resource-reservation-priority-class=high
  - --resource-reservation-allocation-timeout=12
  - --resource-reservation-pod-resources={"limits":{"memory":"64Mi"}}
  - --resource-reservation-pod-security-context={"runAsNonRoot":true}
  - --resource-reservation-container-security-context={"capabilities":{"drop":["ALL"]}}
  - --runtime-class-name=nvidia
  - --fake-gpu-nodes
  - --gpu-resource-name=amd.com/gpu
  - --evict-unreserved=false
  - --mass-loss-threshold=9
  - --ignore-request-fields=receivedGPU.cap
  - --max-concurrent-reconciles=3
  - --rate-limiter-base-delay=0.5
  - --rate-limiter-max-delay=30
  - --plugins={"volumebinding":{"priority":10,"arguments":{"bindTimeoutSeconds":"5"}},"gpusharing":{"arguments":{"cdiEnabled":"true"}},"hamicore":{"enabled":true}}
  data:
    plugins: '[]'
    settings: |-
      {
        "scheduler_name": "kai",
        "reservations": {
          "namespace": "default",
          "service_account": "holder",
          "app_label": "held",
          "image": "podmuster:0.1.0",
          "args": [
            "agent"
          ],
          "timeout": 12.0,
          "resources": {
            "limits": {
              "memory": "64Mi"
            }
          },
          "pod_security_context": {
            "runAsNonRoot": true
          },
          "container_security_context": {
            "capabilities": {
              "drop": [
                "ALL"
              ]
            }
          },
          "runtime_class": "nvidia",
          "fake_gpus": true,
          "gpu_resource": "amd.com/gpu",
          "pull_secrets": [
            "a",
            "b"
          ],
          "priority_class": "high"
        },
        "steps": {
          "order": [
            "dynamicresources",
            "gpusharing",
            "volumebinding"
          ],
          "volume_timeout": 5,
          "claim_timeout": 120,
          "cdi": true,
          "hami": true,
          "nv_fractions": false
        },
        "workers": 3,
        "base_delay": 0.5,
        "max_delay": 30.0,
        "evict_unreserved": false,
        "mass_loss": 9,
        "eviction_delay": 2.0,
        "sweep_seconds": 60.0,
        "given_mode": null,
        "ignored_fields": [
          "receivedGPU.cap"
        ]
      }
    version: 0.1.0
- command:
  - binder
  - --gpu-sharing-mode=Disabled
  data:
    plugins: '[]'
    settings: |-
      {
        "scheduler_name": "kai-scheduler",
        "reservations": {
          "namespace": "kai-resource-reservation",
          "service_account": "kai-resource-reservation",
          "app_label": "kai-resource-reservation",
          "image": "registry/local/kai-scheduler/resource-reservation",
          "args": [],
          "timeout": 40,
          "resources": {},
          "pod_security_context": {},
          "container_security_context": {},
          "runtime_class": "",
          "fake_gpus": false,
          "gpu_resource": "nvidia.com/gpu",
          "pull_secrets": [],
          "priority_class": ""
        },
        "steps": {
          "order": [
            "volumebinding",
            "dynamicresources",
            "gpusharing"
          ],
          "volume_timeout": 120,
          "claim_timeout": 120,
          "cdi": null,
          "hami": false,
          "nv_fractions": false
        },
        "workers": 32,
        "base_delay": 1.0,
        "max_delay": 60.0,
        "evict_unreserved": true,
        "mass_loss": 5,
        "eviction_delay": 2.0,
        "sweep_seconds": 60.0,
        "given_mode": "Disabled",
        "ignored_fields": []
      }
    version: 0.1.0
- command:
  - binder
  - --plugins={"gpusharing":{"enabled":false},"dynamicresources":{"enabled":false,"arguments":{}},"nvfractions":{"enabled":true,"arguments":{"cdiEnabled":"false"}}}
  data:
    plugins: '[]'
    settings: |-
      {
        "scheduler_name": "kai-scheduler",
        "reservations": {
          "namespace": "kai-resource-reservation",
          "service_account": "kai-resource-reservation",
          "app_label": "kai-resource-reservation",
          "image": "registry/local/kai-scheduler/resource-reservation",
          "args": [],
          "timeout": 40,
          "resources": {},
          "pod_security_context": {},
          "container_security_context": {},
          "runtime_class": "",
          "fake_gpus": false,
          "gpu_resource": "nvidia.com/gpu",
          "pull_secrets": [],
          "priority_class": ""
        },
        "steps": {
          "order": [
            "volumebinding"
          ],
          "volume_timeout": 120,
          "claim_timeout": 0,
          "cdi": false,
          "hami": false,
          "nv_fractions": true
        },
        "workers": 32,
        "base_delay": 1.0,
        "max_delay": 60.0,
        "evict_unreserved": true,
        "mass_loss": 5,
        "eviction_delay": 2.0,
        "sweep_seconds": 60.0,
        "given_mode": null,
        "ignored_fields": []
      }
    version: 0.1.0
