# A torch.export program brings its own example inputs. Run tagger.py first.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: exported
spec:
  model:
    path: tagger.pt2
