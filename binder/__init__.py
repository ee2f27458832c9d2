"""Answers the scheduler's BindRequests, and keeps a reservation pod on each shared GPU.

In this package, a *request* is a BindRequest. An *attempt* is one try at a request, and a *pass* is one run through its
steps. A *group* is the scheduler's id for one shared GPU. Its *reservation* is the pod that holds that GPU, and its
*consumers* are the pods that share it. The *sync* is the loop that keeps reservations in step with their consumers.
"""
