"""The Django project in which every queue runs the same jobs. It imports nothing of the tests."""
