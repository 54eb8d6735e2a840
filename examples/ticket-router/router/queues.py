QUEUES = ["billing", "access", "shipping", "other"]
