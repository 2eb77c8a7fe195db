"""All that touches MLflow. It runs in a child process: see worker.py."""
